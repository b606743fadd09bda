import { Store, tabStore } from '../store'

/** The functions that the console calls. On Azure each has its own key, and a host key opens all. */
export type FunctionName = 'threads' | 'responses' | 'controls' | 'tasks' | 'requests' | 'users'

export interface KeyQuestion {
  name: FunctionName
  /** The key that was given for this function did not open it. */
  refused: boolean
  answer(key?: string): void
}

export const keys = tabStore<Partial<Record<FunctionName, string>>>('turnkeep.keys', {})
export const keyQuestion = new Store<KeyQuestion | undefined>(undefined)

let asking: Promise<boolean> | undefined
// Once the dialog was closed, a poll must not bring it back.
const declined = new Set<FunctionName>()

export function keyFor(name: FunctionName): string | undefined {
  return keys.value[name] ?? Object.values(keys.value)[0]
}

/** Lets the next refusal ask again. */
export function allowAsking(): void {
  declined.clear()
}

/** Says whether there is now a key that is worth trying in place of the one refused. */
export async function replaceKey(name: FunctionName, refused: string | undefined): Promise<boolean> {
  while (asking) await asking
  if (keyFor(name) !== refused) return true
  if (declined.has(name)) return false
  asking = new Promise((resolve) => {
    const answer = (key?: string): void => {
      if (key) keys.set({ ...keys.value, [name]: key })
      else declined.add(name)
      asking = undefined
      keyQuestion.set(undefined)
      resolve(key !== undefined)
    }
    keyQuestion.set({ name, refused: name in keys.value, answer })
  })
  return asking
}
