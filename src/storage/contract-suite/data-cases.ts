import assert from 'node:assert/strict'
import type { StorageValue, WriteOptions } from '../contract'
import { MAX_VALUE_BYTES, MAX_VALUE_DEPTH } from '../value-text'
import { plain, type Cases } from './scope'

const long = 'k'.repeat(3999)
// prettier-ignore
const lookalikes = [
  'a', 'A', 'a ', 'a.', 'a/', 'a//', 'a/b', 'a//b', 'a\\b', 'a/./b', 'a/../b', '../b', 'b', 'a%2Fb', 'a%2fb', 'a%252Fb',
  'a-2fb', 'a?b', 'a#b', 'a+b', 'a b', 'a\0b', 'a\nb', 'a\'"<&>b', '\u00e9', 'e\u0301', '😀', '\ud83d', '\ude00', '\ufffd',
  `${long}a`, `${long}b`, `${long}\ud83d`, `${long}\ufffd`, '漢'.repeat(4000), '\u0001'.repeat(4000),
]

function nested(depth: number): StorageValue {
  return depth === 1 ? {} : { inner: nested(depth - 1) }
}

export const dataCases: Cases = {
  async 'keys that look alike stay apart, and are listed as they were written'(scope) {
    const keys = lookalikes.map((name) => scope.key(name))
    const changes = Object.fromEntries(keys.map((key, index) => [key, { index }]))
    ;(await scope.storage.write(changes, { mode: 'createOnly' })).assertSucceeded()
    const read = await scope.storage.read(keys)
    keys.forEach((key, index) => assert.equal(read.value(key)?.index, index))
    for (const start of ['', 'a/', 'a%', '\ud83d', long, `${long}a`]) {
      const expected = keys.filter((key) => key.startsWith(scope.key(start)))
      assert.deepEqual(plain((await scope.listAll(scope.key(start))).sort()), plain(expected.sort()))
    }
  },

  async 'names that JavaScript objects treat specially are ordinary keys'({ storage }) {
    // These cannot have a prefix, so the test touches only those that it created itself.
    const names = ['__proto__', 'constructor', 'toString', 'hasOwnProperty', 'toJSON', 'then']
    const changes = Object.fromEntries(names.map((name) => [name, { name }]))
    const created = await storage.write(changes, { mode: 'createOnly', expectedVersions: {}, ttl: 600 })
    const own = [...created].filter(({ status }) => status === 'succeeded')
    const expectedVersions = Object.fromEntries(own.map(({ key, version }) => [key, version!]))
    const read = await storage.read(names)
    const deleted = await storage.delete(Object.keys(expectedVersions), { expectedVersions })
    assert.equal(deleted.assertSucceeded().size, names.length)
    for (const name of names) assert.equal(read.value(name)?.name, name)
  },

  async 'a value comes back exactly, and as a copy'(scope) {
    const text = '\ufeff\0\r\n\u2028"\\ é e\u0301 😀 \ud800 \uffff'
    const numbers = [0, -1.5, 1e308, 5e-324, Number.MAX_SAFE_INTEGER]
    const reserved = JSON.parse('{"__proto__":{"a":1},"eTag":"*","id":7,"ttl":1,"_etag":null}') as StorageValue
    const value = { ...reserved, text, [text]: true, numbers, deep: nested(MAX_VALUE_DEPTH - 1) }
    const expected = JSON.stringify(value)
    const written = scope.put(scope.key(), value)
    numbers.pop()
    await written
    delete (await scope.read(scope.key())).value!.text
    assert.equal(JSON.stringify((await scope.read(scope.key())).value), expected)
  },

  async 'a value of the largest size keeps its conditions'(scope) {
    const key = scope.key()
    const text = `é${'x'.repeat(MAX_VALUE_BYTES - '{"text":""}'.length - 2)}`
    const small = await scope.put(key)
    const large = await scope.put(key, { text }, { expectedVersion: small })
    const refused = await scope.write(key, { text: 'y'.repeat(3_000_000) }, { expectedVersion: small })
    assert.equal(refused.status, 'conditionNotMet')
    const read = await scope.read(key)
    assert.ok(read.version === large && read.value?.text === text)
    await assert.rejects(scope.write(key, { text: `${text}x` }), { code: 'value_too_large' })
    await scope.put(key, { small: true }, { mode: 'replace', expectedVersion: large })
    assert.equal((await scope.read(key)).value?.small, true)
  },

  async 'bad input is refused before anything is written'(scope) {
    const [good, other] = [scope.key('good'), scope.key('other')]
    const circular: StorageValue = {}
    circular.self = circular
    const badValues = [null, undefined, 'text', 1, [], new Date(), new Map(), { n: NaN }, { n: 1n }]
    const badOptions = [
      ...[{ mode: 'insert' }, { expectedVersion: '' }, { expectedVerison: 'v' }, { ttl: 0 }, { ttl: '5' }],
      ...[{ expectedVersions: { [good]: '' } }, { expectedVersions: { [other]: 'v' } }],
    ]
    const refuses = (code: string, changes: object, options?: object): Promise<void> =>
      assert.rejects(scope.storage.write({ [good]: {}, ...changes }, options as WriteOptions), {
        name: 'StorageInputError',
        code,
      })
    for (const key of ['', ' \t']) await refuses('invalid_key', { [key]: {} })
    await refuses('key_too_long', { ['k'.repeat(4097)]: {} })
    for (const value of badValues) await refuses('invalid_value', { [other]: value })
    for (const value of [circular, nested(MAX_VALUE_DEPTH + 1)]) await refuses('value_too_deep', { [other]: value })
    for (const options of badOptions) await refuses('invalid_option', {}, options)
    assert.equal((await scope.listAll()).length, 0)

    await scope.put(good)
    await assert.rejects(scope.storage.read([good, ' ']), { code: 'invalid_key' })
    await assert.rejects(scope.storage.delete([good, '']), { code: 'invalid_key' })
    await assert.rejects(scope.storage.delete([good], { expectedVersion: '' }), { code: 'invalid_option' })
    await assert.rejects(scope.storage.list(good, { limit: 0 }), { code: 'invalid_option' })
    await assert.rejects(scope.storage.list(good, { cursor: 'made-up' }), { code: 'invalid_option' })
    assert.equal((await scope.read(good)).status, 'succeeded')
  },

  async 'list gives pages in the order of digits, and goes on past keys deleted meanwhile'(scope) {
    const keys = Array.from({ length: 12 }, (_, n) => scope.key(`é/${String(n * 9).padStart(3, '0')}/${12 - n}`))
    await scope.storage.write(Object.fromEntries([...keys, scope.key('é')].reverse().map((key) => [key, {}])))
    for (const limit of [1, 5, 12]) assert.equal((await scope.listAll(scope.key('é/'), limit)).join(), keys.join())
    const first = await scope.storage.list(scope.key('é/'), { limit: 5 })
    await scope.storage.delete(first.keys)
    const next = await scope.storage.list(scope.key('é/'), { cursor: first.cursor })
    assert.equal([...first.keys, ...next.keys].join(), keys.join())
  },
}
