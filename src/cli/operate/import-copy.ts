import { forEachBounded } from '../../storage/batch'
import { checkWrite } from '../../storage/call-input'
import type { StorageV2 } from '../../storage/contract'
import { quoteKey, StorageInputError } from '../../storage/errors'
import type { Found, LegacyItem } from './import-sources'

interface CopyOptions {
  dryRun?: boolean
  overwrite?: boolean
  onProgress(tally: Tally): void
  warn(line: string): void
}

export interface Tally {
  copied: number
  present: number
  skipped: number
}

/** Copies a page at a time. An item that cannot be copied is named and skipped; a failing service ends the run. */
export async function copyItems(
  pages: AsyncIterable<Found[]>,
  target: StorageV2,
  options: CopyOptions,
): Promise<Tally> {
  const tally = { copied: 0, present: 0, skipped: 0 }
  const keys = new Set<string>()
  const doubts = new Set<string>()
  const skip = (name: string, problem: string): void => {
    tally.skipped++
    options.warn(`Skipped ${quoteKey(name)}: ${problem}`)
  }
  for await (const page of pages) {
    await forEachBounded(page, undefined, async (item) => {
      if ('problem' in item) return skip(item.name, `it ${item.problem}.`)
      if (keys.has(item.key)) return skip(item.key, 'another item has the same key. On Cosmos, see --key-suffix.')
      keys.add(item.key)
      if (item.doubt && !doubts.has(item.doubt)) options.warn(item.doubt)
      if (item.doubt) doubts.add(item.doubt)
      try {
        const outcome = await copyItem(item, target, options)
        tally[outcome]++
      } catch (error) {
        if (!(error instanceof StorageInputError)) throw error
        skip(item.key, error.message)
      }
    })
    options.onProgress(tally)
  }
  return tally
}

async function copyItem(
  { key, value, ttl }: LegacyItem,
  target: StorageV2,
  { dryRun, overwrite }: CopyOptions,
): Promise<'copied' | 'present'> {
  if (dryRun) {
    checkWrite({ [key]: value }, { ttl })
    return overwrite || (await target.read([key])).get(key).status === 'notFound' ? 'copied' : 'present'
  }
  // Creating only keeps a second run from undoing what the agent has written since the first.
  const results = await target.write({ [key]: value }, { mode: overwrite ? 'upsert' : 'createOnly', ttl })
  return results.get(key).status === 'succeeded' ? 'copied' : 'present'
}
