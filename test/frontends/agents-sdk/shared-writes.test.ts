import fc from 'fast-check'
import { MemoryStorage } from 'turnkeep/storage'
import { DraftStorage } from '../../../src/frontends/agents-sdk/state/draft-storage'
import { applyWrites, writeId } from '../../../src/frontends/agents-sdk/state/shared-writes'

const draftOn = (storage) => new DraftStorage({ storage, stateOf: async () => undefined })

async function prepare(storage, keys: string[], mark: string) {
  const draft = draftOn(storage)
  const items = await draft.read(keys)
  await draft.write(Object.fromEntries(keys.map((key) => [key, { marks: [...(items[key]?.marks ?? []), mark] }])))
  return (await draft.close()).writes
}

test('whatever the interleaving and the crashes, each turn changes each of its items once', async () => {
  const turn = fc.record({
    keys: fc.subarray(['a', 'b', 'c'], { minLength: 1 }),
    crashAt: fc.nat(7),
    // The first worker only stalled, and goes on beside the second.
    stalls: fc.boolean(),
  })
  const threads = fc.array(fc.array(turn, { minLength: 1, maxLength: 2 }), { minLength: 2, maxLength: 4 })
  const property = fc.asyncProperty(fc.scheduler(), threads, async (scheduler, threads) => {
    const memory = new MemoryStorage()
    const worker = (calls = Infinity) => {
      const call =
        (name) =>
        async (...args) => {
          await scheduler.schedule(Promise.resolve())
          const result = await memory[name](...args)
          if (calls-- === 0) throw new Error('crash')
          return result
        }
      return { read: call('read'), write: call('write') }
    }
    const expected = { a: [], b: [], c: [] }
    const stalled = []
    const running = threads.map(async (turns, thread) => {
      for (const [number, { keys, crashAt, stalls }] of turns.entries()) {
        const mark = `${thread}.${number}`
        for (let attempt = 0, applied = false; !applied; attempt++) {
          // The engine's jittered pause is what ends a long duel; here the turn gets storage to itself.
          const storage = attempt > 10 ? memory : worker()
          const writes = await prepare(storage, keys, mark)
          const id = writeId(String(thread), `${mark}.${attempt}`)
          const first = applyWrites(worker(stalls ? Infinity : crashAt), writes, id).catch(() => undefined)
          if (stalls) stalled.push(first)
          else await first
          applied = (await applyWrites(storage, writes, id)) === 'applied'
        }
        for (const key of keys) expected[key].push(mark)
      }
    })
    await scheduler.waitFor(Promise.all(running).then(() => Promise.all(stalled)))
    const items = await draftOn(memory).read(['a', 'b', 'c'])
    for (const key of ['a', 'b', 'c']) expect((items[key]?.marks ?? []).sort()).toEqual(expected[key].sort())
  })
  await fc.assert(property, { seed: 7, numRuns: 300 })
})

test('a delete is not applied again over what another conversation saved since', async () => {
  const storage = new MemoryStorage()
  await storage.write({ a: { marks: ['old'] } })
  const draft = draftOn(storage)
  await draft.delete(['a'])
  const { writes } = await draft.close()
  await applyWrites(storage, writes, writeId('one', '1'))
  await applyWrites(storage, await prepare(storage, ['a'], 'new'), writeId('two', '1'))

  expect(await applyWrites(storage, writes, writeId('one', '1'))).toBe('applied')
  expect((await draftOn(storage).read(['a'])).a.marks).toEqual(['new'])
})

test.each([
  [199, 'applied'],
  [200, 'unrecognised'],
])('after %i other conversations have written, a write that was made is %s', async (others, outcome) => {
  const storage = new MemoryStorage()
  const writes = await prepare(storage, ['a'], 'own')
  await applyWrites(storage, writes, writeId('own', '1'))
  for (let n = 0; n < others; n++) await applyWrites(storage, await prepare(storage, ['a'], ''), writeId(`${n}`, '1'))
  expect(await applyWrites(storage, writes, writeId('own', '1'))).toBe(outcome)
})

test('a write that lost to another is a conflict, although the item remembers all that it can', async () => {
  const storage = new MemoryStorage()
  const write = async (thread) => applyWrites(storage, await prepare(storage, ['a'], ''), writeId(`${thread}`, '1'))
  for (let n = 0; n < 200; n++) await write(n)
  const writes = await prepare(storage, ['a'], 'own')
  await write('rival')
  expect(await applyWrites(storage, writes, writeId('own', '1'))).toBe('conflict')
})

test('a stale eTag is refused, and so is a value that storage would refuse later', async () => {
  const storage = new MemoryStorage()
  await storage.write({ a: { count: 1 } })
  const { a } = await draftOn(storage).read(['a'])
  await storage.write({ a: { count: 2 } })
  const draft = draftOn(storage)
  await expect(draft.write({ a })).rejects.toMatchObject({ code: 'etag_conflict' })
  await draft.write({ a: { text: 'x'.repeat(17 * 2 ** 20) } })
  await expect(draft.close()).rejects.toMatchObject({ code: 'value_too_large' })
})
