import type { Thread } from '../api/shapes'
import { Store } from '../store'

export interface Auth {
  issuer: string
  clientId: string
  scope: string
}

export interface Account {
  id: string
  name: string
  role: 'user' | 'reader' | 'operator'
  /** Undefined once it has expired and cannot be renewed. */
  token(): Promise<string | undefined>
  signInAgain(): Promise<void>
  signOut(): Promise<void>
}

/** What the app serves, and who has signed in. It is known before any view is drawn. */
export const site = new Store<{ functions: string[]; account?: Account }>({ functions: [] })

export const serves = (name: string): boolean => site.value.functions.includes(name)

/** It only decides what is offered. The API checks each request. A key's holder is an operator. */
export const mayOperate = (): boolean => (site.value.account?.role ?? 'operator') === 'operator'

/** Someone with neither role can only answer their own requests. */
export const mayRead = (): boolean => site.value.account?.role !== 'user'

export const isOwnChat = ({ lastResponseId, user }: Thread): boolean =>
  lastResponseId !== undefined && user?.id === site.value.account?.id
