import { inspect } from 'node:util'
import fc from 'fast-check'
import { createStores } from 'turnkeep'
import { MemoryStorage } from 'turnkeep/storage'
import { openHead, storedHead } from '../../src/record/format/stored-head'

class Box {
  constructor(public content) {}
}
const types = { 'a "box"': { is: (v) => v instanceof Box, encode: (b) => b.content, decode: (c) => new Box(c) } }

async function roundTrip(state, storage = new MemoryStorage()) {
  await createStores(storage, { types }).state.save('t', state)
  return createStores(storage, { types }).state.load('t')
}

test('any mix of the supported values comes back the same', () => {
  const value = fc.anything({ withBigInt: true, withDate: true, withMap: true, withSet: true, withUnicodeString: true })
  // As text, because Jest holds two invalid dates to be unequal.
  const shown = (state) => inspect(state, { depth: null })
  const survives = async (part) => {
    const state = { part, boxed: new Box(part) }
    expect(shown(await roundTrip(state))).toBe(shown(state))
  }
  return fc.assert(fc.asyncProperty(value, survives), { seed: 5, numRuns: 200 })
})

test('bytes keep their class, and take nothing of the memory around them', async () => {
  const storage = new MemoryStorage()
  const state = { buffer: Buffer.from('secret-ab').subarray(7), view: new Uint8Array([1]), raw: new ArrayBuffer(2) }
  expect(await roundTrip(state, storage)).toStrictEqual(state)
  expect(JSON.stringify(await storage.read(['heads/t'])).length).toBeLessThan(1500)
})

test('data that looks like a type marker stays data', async () => {
  const state = JSON.parse('{"a":["Type",1],"b":["Date","2020"],"c":{"$type":"Box"},"__proto__":{"x":1},"toJSON":1}')
  expect(JSON.stringify(await roundTrip(state))).toBe(JSON.stringify(state))
})

const cyclic = { list: [] }
cyclic.list.push(cyclic)
test.each([
  [{ a: new Map([['k', [new (class Cart {})()]]]) }, /state\.a\.get\("k"\)\[0\].*Cart/],
  [{ 'a b': new Box(/x/) }, /state\["a b"\].*RegExp/],
  [{ a: new (class Tags extends Set {})() }, /state\.a.*Tags/],
  [{ a: new URL('https://example.com') }, /state\.a.*URL/],
  [{ a: () => 1 }, /state\.a.*function/],
  [cyclic, /state\.list\[0\].*itself/],
  [JSON.parse('{"a":'.repeat(257) + '1' + '}'.repeat(257)), /256 levels/],
  [{ a: 'x'.repeat(2 ** 24) }, /16 MB/],
  [[1], /plain object/],
])('what could not be restored is refused when it is saved, with its path: %#', async (state, message) => {
  const storage = new MemoryStorage()
  await expect(roundTrip(state, storage)).rejects.toThrow(message)
  expect((await storage.list('')).keys).toEqual([])
})

test('a state 256 levels deep is kept', async () => {
  const state = JSON.parse('{"a":'.repeat(256) + '1' + '}'.repeat(256))
  expect(await roundTrip(state)).toEqual(state)
})

test("one agent's types widen no other's", async () => {
  await roundTrip({ box: new Box(1) })
  await expect(createStores(new MemoryStorage()).state.save('t', { box: new Box(1) })).rejects.toThrow(/Box/)
})

test.each([
  ['[{"a":1},["RegExp","x"]]', /RegExp/],
  ['[{"a":1},["Type",2],[3,4],"constructor",1]', /"constructor"/],
])('nothing else is constructed from stored data: %s', async (json, message) => {
  const storage = new MemoryStorage()
  await roundTrip({}, storage)
  const head = openHead((await storage.read(['heads/t'])).value('heads/t'), '')
  head.checkpoint.state.encoded.json = json
  await storage.write({ 'heads/t': storedHead(head) })
  await expect(createStores(storage, { types }).state.load('t')).rejects.toThrow(message)
})

test.each([
  ['a later format', () => ({ format: 4 })],
  ['a feature that this build lacks', (head) => ({ ...head, features: ['teleport'] })],
])('a record with %s is neither read nor overwritten', async (_name, later) => {
  const storage = new MemoryStorage()
  await createStores(storage).state.save('t', { n: 1 })
  const head = later((await storage.read(['heads/t'])).value('heads/t'))
  await storage.write({ 'heads/t': head })
  await expect(createStores(storage).state.save('t', {})).rejects.toMatchObject({ code: 'unknown_format' })
  expect((await storage.read(['heads/t'])).value('heads/t')).toEqual(head)
})
