import pMap from 'p-map'
import { MAX_KEY_LENGTH } from '../../storage/call-input'
import type { StorageV2 } from '../../storage/contract'
import { keysUnder } from '../erase'
import { ownFoldersOf } from './own-folder'
import type { Person } from './person'

/** Someone who only ever wrote in groups has no thread to say which channel they used. */
// prettier-ignore
export const WELL_KNOWN_CHANNELS = [
  'msteams', 'webchat', 'directline', 'directlinespeech', 'emulator', 'test', 'email', 'outlook', 'm365extensions',
  'slack', 'facebook', 'telegram', 'sms', 'line', 'groupme', 'skype', 'alexa', 'telephony', 'omnichannel', 'agents',
]

/** An id with a lone surrogate cannot be encoded, so no key was made that way. */
const encoded = (ids: string[]): string[] => ids.filter((id) => id.isWellFormed()).map(encodeURIComponent)

/** Where to look, and which of the keys there are the person's if not all are. */
export interface KeyRange {
  prefix: string
  wanted?: (key: string) => boolean
}

const foldersOf = (ids: string[]): KeyRange[] =>
  [...new Set(ids)].map((id) => ({ prefix: `users/${id}/` })).filter(({ prefix }) => prefix.length <= MAX_KEY_LENGTH)

/** Sign-in flows and the like, which Turnkeep keeps beside the threads. */
export function recordRanges({ ids }: Person): KeyRange[] {
  return foldersOf(encoded(ids))
}

/** What tools keep under the person's id, their `userStorage` and memory, and the user state of the Agents SDK and Bot Framework. */
export function dataRanges({ ids, channels }: Person): KeyRange[] {
  // As it stands, the id "a/b" would name a folder of "a", and the id "a%40b" the encoded folder of "a@b".
  const unambiguous = ids.filter((id) => !/\/|%[\da-f]{2}/i.test(id))
  // One of these keys has the bot's id before the person's, so no prefix selects them.
  const states = [...new Set([...channels, ...WELL_KNOWN_CHANNELS])]
    .filter((channel) => channel !== 'users')
    .map((channel): KeyRange => ({
      prefix: `${channel}/`,
      wanted: (key) => ids.some((id) => isUserState(key.slice(channel.length + 1), id)),
    }))
  // A hosted bot's sign-ins that are under way: `auth/CHANNEL/ID`.
  const flows: KeyRange = { prefix: 'auth/', wanted: (key) => ids.includes(key.split('/').slice(2).join('/')) }
  const own = [...new Set(ids.map(ownFoldersOf))].map((prefix) => ({ prefix }))
  return [...foldersOf([...encoded(ids), ...unambiguous]), ...own, flows, ...states]
}

/** After the channel: `users/ID`, `users/ID/`, `users/ID/NAMESPACE` or `BOT/users/ID`. */
function isUserState(path: string, id: string): boolean {
  const own = `users/${id}`
  // With nothing after it, the id "a/b" would name a namespace of "a".
  if (path === own) return !id.includes('/')
  if (path.startsWith(own)) return /^\/[^/]*$/.test(path.slice(own.length))
  const [bot, ...rest] = path.split('/')
  return bot !== 'users' && bot !== 'conversations' && rest.join('/') === own
}

export async function keysIn(storage: StorageV2, ranges: KeyRange[]): Promise<string[]> {
  const list = async ({ prefix, wanted }: KeyRange): Promise<string[]> => {
    const found: string[] = []
    for await (const keys of keysUnder(storage, prefix, 1000)) found.push(...(wanted ? keys.filter(wanted) : keys))
    return found
  }
  return [...new Set((await pMap(ranges, list, { concurrency: 8 })).flat())]
}
