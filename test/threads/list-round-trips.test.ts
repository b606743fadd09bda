import { setImmediate as nextTick } from 'node:timers/promises'
import { MemoryStorage } from 'turnkeep/storage'
import { noteChat } from '../../src/protocol/inputs/address'
import { Records } from '../../src/record/commits/records'
import { commitAndIndex } from '../../src/record/indexes/index-writes'
import { systemClock } from '../../src/record/ports'
import { markActive } from '../../src/record/thread'
import { Threads } from '../../src/threads/threads'

test('a page of threads is read in batches, also when very many were active at once', async () => {
  const storage = new MemoryStorage()
  let now = Date.UTC(2026, 0)
  const records = new Records(storage, { clock: { ...systemClock, now: () => now } })
  for (let n = 0; n < 160; n++, now++) {
    await commitAndIndex(records, `t${n}`, (draft) => {
      markActive(draft)
      noteChat(draft.head, { channelId: 'test', conversationId: `t${n}`, user: { id: `u${n}` } }, undefined, true)
    })
  }

  let [running, roundTrips] = [0, 0]
  const read = storage.read.bind(storage)
  jest.spyOn(storage, 'read').mockImplementation(async (keys) => {
    if (running++ === 0) roundTrips++
    await nextTick()
    running--
    return read(keys)
  })
  const { items } = await new Threads(records, {}).list({ limit: 50 })
  expect(items.map(({ id }) => id)).toEqual(Array.from({ length: 50 }, (_, n) => `t${159 - n}`))
  expect(roundTrips).toBeLessThanOrEqual(12)
})
