// Deletes the items of a thread that nothing links.
import type { Records } from '../../record/commits/records'
import { exists } from '../../record/head'
import { updateIndex } from '../../record/indexes/index-writes'
import { itemCreatedAt } from '../../record/logs/items'
import { itemsPrefix } from '../../record/names'
import type { Thread } from '../../record/thread'
import { keysUnder } from '../erase'

/** How long an unlinked item, or a tombstone, is left. */
export const GRACE_MS = 24 * 3_600_000

// Searching the JSON finds a link in whatever field it stands. Users' texts have their quotes escaped and cannot match.
const LINK = /\["([sb][0-9a-z]{19}(?:[.:]\d+)?)"(?:,-?\d+){4,6}\]|"item":"([pb][0-9a-z]{19}(?:[.:]\d+)?)"/g

async function linkedItems({ head, items }: Thread): Promise<Set<string>> {
  const linked = new Set<string>()
  const mark = async (text: string): Promise<void> => {
    for (const [, segment, payload] of text.matchAll(LINK)) {
      const id = segment ?? payload ?? ''
      if (linked.has(id)) continue
      linked.add(id)
      if (segment) await mark(await items.text(segment))
    }
  }
  await mark(JSON.stringify(head))
  return linked
}

/** Gives the number of stored items that it removed, or would remove. */
export async function sweepThread(records: Records, threadId: string, dryRun: boolean): Promise<number> {
  const { storage, clock } = records
  const startedAt = clock.now()
  // This commit fails any writer that has stalled for a day with a link in hand. It also books the next sweep.
  const { thread } = await records.commit(threadId, ({ head }) => {
    if (!dryRun && head.version.revision > 0) head.index.unlinkedSince = startedAt
  })
  if (!dryRun) await updateIndex(records, thread)

  const linked = await linkedItems(thread)
  const prefix = itemsPrefix(threadId)
  const bundles = new Set([...linked].flatMap((id) => /^.*(?=:)/.exec(id) ?? []))
  let removed = 0
  let spared = 0
  for await (const keys of keysUnder(storage, prefix)) {
    const garbage = keys.filter((key) => {
      const [generation, id = ''] = key.slice(prefix.length).split('/')
      if (Number(generation) < thread.head.life.generation) return true
      if (linked.has(id) || bundles.has(id)) return false
      const old = startedAt - itemCreatedAt(id) >= GRACE_MS
      if (!old) spared++
      return old
    })
    if (!dryRun) await storage.delete(garbage)
    removed += garbage.length
  }
  // History and journal expire apart, so a bundle that is still linked may hold a section that must go.
  for (const id of bundles) removed += await thread.items.pruneBundle(id, linked, dryRun)
  if (!dryRun && spared === 0) await closeSweep(records, thread)
  return removed
}

async function closeSweep(records: Records, swept: Thread): Promise<void> {
  const { clock } = records
  const { thread } = await records.commit(swept.id, ({ head }) => {
    // A commit since the sweep's own two may have unlinked more, so the next sweep stays booked.
    const quiet = head.version.revision <= swept.head.version.revision + 1
    if (quiet && clock.now() - (head.life.erasedAt ?? 0) >= GRACE_MS) head.index.unlinkedSince = undefined
  })
  await updateIndex(records, thread)
  if (exists(thread.head) || thread.head.index.unlinkedSince !== undefined) return

  await records.deleteIf(swept.id, (head) => !exists(head) && head.index.unlinkedSince === undefined)
}
