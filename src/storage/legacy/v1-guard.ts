import { StorageInputError } from '../errors'
import type { StorageResult } from '../key-result'

// What Agents SDK 1.8 and Bot Framework first read of an item: in their state classes, proactive messages and sign-in.
const ITEM_FIELDS = Object.fromEntries(['eTag', 'claims', 'activity'].map((name) => [name, { get: refuse }]))

/**
 * A caller that expects Storage V1 takes `results[key]` for the stored item, finds no state in it, and saves it over
 * the real one. Its calls look like any others, so it is stopped where it first treats the result as an item.
 */
export function guardAgainstV1<T>(result: StorageResult<T>, call: ReadonlyMap<string, unknown>): StorageResult<T> {
  if ('toJSON' in result || !Object.isExtensible(result)) return result
  const fields = Object.keys(result).length
  // `TurnState` reads no field. It takes the JSON of each item alone, on loading and again before saving.
  const toJSON = (parentField?: string): object => {
    if (parentField === '' && (Object.keys(result).length > fields || loadsTurnState(result.key, call))) refuse()
    return { ...result }
  }
  return Object.defineProperties(result, { ...ITEM_FIELDS, toJSON: { value: toJSON } })
}

/** `TurnState` reads `CHANNEL/BOT/conversations/ID` and `CHANNEL/BOT/users/ID` together. */
function loadsTurnState(key: string, call: ReadonlyMap<string, unknown>): boolean {
  const bot = /^([^/]+\/.+?)\/conversations\//.exec(key)?.[1]
  return bot !== undefined && [...call.keys()].some((other) => other.startsWith(`${bot}/users/`))
}

function refuse(): never {
  throw new StorageInputError(
    'invalid_value',
    'A Storage V2 result was taken for the stored item, which is in its "value". ' +
      'Give the Agents SDK or Bot Framework asStorageV1(storage), not the provider itself.',
  )
}
