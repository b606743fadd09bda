import type { User } from '../../engine/door/door'

/** Each may do all that the ones before it may. */
export const roles = ['user', 'reader', 'operator'] as const
export type Role = (typeof roles)[number]

export interface AuthSettings {
  issuer: string
  audience: string
  /** The scope that a person's token must carry. */
  scope: string
  /** The console's own. */
  clientId: string
}

export interface Bearer {
  user: User
  /** The token's highest. Absent if it was not issued for using this app. */
  role?: Role
  /** The token was issued to a program in its own name, and not for a person. */
  isApp?: true
}

/** The issuer of callers' tokens. */
export interface Identity {
  /** Throws unless the token is sound. */
  verify(token: string): Promise<Bearer>
}

/** The scope as a client asks for it. Entra wants it below the API's own address, and leaves that off in the token. */
export function scopeToRequest({ audience, scope }: AuthSettings): string {
  if (scope.includes('/')) return scope
  if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(audience)) return `api://${audience}/${scope}`
  return audience.startsWith('api://') ? `${audience}/${scope}` : scope
}

/** Keys that arrive over plain HTTP from another machine could be anybody's. */
export function isTrustworthy(address: string): boolean {
  const url = URL.parse(address)
  return (
    url?.protocol === 'https:' ||
    (url?.protocol === 'http:' && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname))
  )
}
