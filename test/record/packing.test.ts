import fc from 'fast-check'
import { pack, unpack } from '../../src/record/format/packing'
import { ann, createWorld, DAY, dump, idOf } from '../engine/world'

const echo = { onMessage: (turn) => turn.reply(`Heard ${turn.text}`) }
const stored = async (world) => JSON.stringify(await dump(world.threadStorage))

test('any JSON comes back as it was packed', () => {
  const text = fc.oneof(fc.constantFrom('^', '^0', '^1', 'user', '__proto__', '0', '7', '\ud800'), fc.string())
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, text, fc.jsonValue(), fc.array(tie('value')), fc.dictionary(text, tie('value'))),
  }))
  fc.assert(
    fc.property(
      value,
      (json) => JSON.stringify(unpack(JSON.parse(JSON.stringify(pack(json))))) === JSON.stringify(json),
    ),
    { seed: 1, numRuns: 500 },
  )
})

test('what was packed under this format still opens', () => {
  const packed = { structure: 'qyYm2YHKt8RMsCsMlGoB', texts: ['Hello'] }
  expect(unpack(packed)).toEqual({ data: { role: 'user', content: 'Hello' }, again: 'Hello' })
})

test('a thread knows exactly its last 200 inputs, also on an instance that is new to it and once it is erased', async () => {
  const world = createWorld(echo)
  for (let n = 1; n <= 263; n++) await world.say('hi', { id: `m${n}` })
  const repeats = async (n) => (await world.say('hi', { id: `m${n}`, engine: world.instance(), runForMs: 0 })).duplicate
  for (let n = 64; n <= 263; n++) expect([n, await repeats(n)]).toEqual([n, true])
  expect(await repeats(63)).toBe(false)
  await world.engine.threads.erase(idOf())
  expect([await repeats(63), await repeats(64), await repeats(263)]).toEqual([true, true, true])
})

test('the journal leaves storage when it expires, though it was sealed with the history that stays', async () => {
  const world = createWorld({
    onMessage: async (turn) => {
      await turn.step('look', () => 'only in the journal', { replay: 'safe' })
      turn.reply(`Heard ${turn.text}`)
    },
  })
  for (let n = 1; n <= 30; n++) await world.say(`words ${n}`, { user: ann })
  const history = await world.history()
  expect(await stored(world)).toContain('only in the journal')
  for (const days of [31, 2]) {
    world.skip(days * DAY)
    await world.engine.cleanup()
  }
  expect(await stored(world)).not.toContain('only in the journal')
  expect((await world.instance().threads.messages(idOf(), { limit: 100 })).items).toMatchObject(history)
})
