import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import type { StorageStatus, WriteMode } from '../contract'
import { plain, times, type Cases, type Scope } from './scope'

type Call = WriteMode | 'delete'
type Row = [call: Call, item: 'missing' | 'present', version: 'no' | 'current' | 'stale', status: StorageStatus]

const table: Row[] = [
  ['upsert', 'missing', 'no', 'succeeded'],
  ['upsert', 'missing', 'stale', 'conditionNotMet'],
  ['upsert', 'present', 'no', 'succeeded'],
  ['upsert', 'present', 'current', 'succeeded'],
  ['upsert', 'present', 'stale', 'conditionNotMet'],
  ['createOnly', 'missing', 'no', 'succeeded'],
  ['createOnly', 'missing', 'stale', 'conditionNotMet'],
  ['createOnly', 'present', 'no', 'conflict'],
  ['createOnly', 'present', 'current', 'conflict'],
  ['createOnly', 'present', 'stale', 'conflict'],
  ...(['replace', 'delete'] as const).flatMap((call): Row[] => [
    [call, 'missing', 'no', 'notFound'],
    [call, 'missing', 'stale', 'notFound'],
    [call, 'present', 'no', 'succeeded'],
    [call, 'present', 'current', 'succeeded'],
    [call, 'present', 'stale', 'conditionNotMet'],
  ]),
]

async function checkRow(
  scope: Scope,
  key: string,
  row: Row,
  versions: { stale: string; current?: string },
): Promise<void> {
  const [call, , version, status] = row
  const expectedVersion = version === 'no' ? undefined : versions[version]
  const before = await scope.read(key)
  const result = await (call === 'delete'
    ? scope.delete(key, expectedVersion)
    : scope.write(key, { fresh: true }, { mode: call, expectedVersion }))
  const after = plain(await scope.read(key))
  assert.equal(result.status, status, row.join(' '))
  if (status !== 'succeeded') {
    assert.equal(result.version, versions.current)
    assert.deepEqual(after, plain(before))
  } else if (call === 'delete') {
    assert.deepEqual(after, plain({ key, status: 'notFound' }))
  } else {
    assert.ok(result.version && result.version !== versions.current && result.version !== versions.stale)
    assert.deepEqual(after, plain({ key, status, version: result.version, value: { fresh: true } }))
  }
}

function rowCase(row: Row): [string, Cases[string]] {
  const [call, item, version, status] = row
  const run = async (scope: Scope): Promise<void> => {
    const key = scope.key()
    const stale = await scope.put(key, { old: true })
    const current = item === 'present' ? await scope.put(key, { old: true }) : undefined
    if (item === 'missing') await scope.delete(key)
    await checkRow(scope, key, row, { stale, current })
  }
  return [`${call} of a ${item} key with ${version} version gives ${status}`, run]
}

export const statusCases: Cases = {
  ...Object.fromEntries(table.map(rowCase)),

  async 'an expired item is missing for every call'(scope) {
    const rows = table.filter(([, item]) => item === 'missing')
    const [lasting, renewed] = [scope.key('lasting'), scope.key('renewed')]
    const current = await scope.put(lasting, {}, { ttl: 3600 })
    await scope.put(renewed, {}, { ttl: 1 })
    await scope.put(renewed)
    const versions = await times(rows.length, (index) => scope.put(scope.key(`${index}`), {}, { ttl: 1 }))
    await sleep(1100)
    assert.deepEqual(plain((await scope.listAll()).sort()), plain([lasting, renewed]))
    assert.equal((await scope.read(scope.key('0'))).status, 'notFound')
    await times(rows.length, (index) =>
      checkRow(scope, scope.key(`${index}`), rows[index]!, { stale: versions[index]! }),
    )
    await checkRow(scope, lasting, ['replace', 'present', 'current', 'succeeded'], { stale: '', current })
  },

  async 'a version is not reused after a delete, and a made-up one matches nothing'(scope) {
    const key = scope.key()
    const first = await scope.put(key)
    await scope.delete(key)
    const current = await scope.put(key)
    for (const expectedVersion of [first, '*', '"*"', 'not a version', `${first},${current}`, 'a\r\nb: é😀']) {
      const refused = plain({ key, status: 'conditionNotMet', version: current })
      assert.deepEqual(plain(await scope.write(key, {}, { expectedVersion })), refused)
      assert.deepEqual(plain(await scope.delete(key, expectedVersion)), refused)
    }
  },

  async 'each key of a batch has its own version and result'(scope) {
    const [a, b, c] = [scope.key('a'), scope.key('b'), scope.key('c')]
    const stale = await scope.put(b)
    const first = await scope.storage.write({ [a]: {}, [b]: {} })
    const expectedVersions = { [a]: first.version(a)!, [b]: stale }
    const second = await scope.storage.write({ [a]: { n: 1 }, [b]: { n: 1 }, [c]: { n: 1 } }, { expectedVersions })
    assert.equal([...second].map(({ status }) => status).join(), 'succeeded,conditionNotMet,succeeded')
    assert.throws(() => second.assertSucceeded(), { name: 'StorageStatusError' })
    const deleted = await scope.storage.delete([a, b, c, c], { expectedVersions })
    assert.equal([...deleted].map(({ status }) => status).join(), 'conditionNotMet,conditionNotMet,succeeded')
    const read = await scope.storage.read([a, b, c])
    assert.deepEqual(plain([a, b, c].map((key) => read.value(key))), plain([{ n: 1 }, {}, null]))
  },

  async 'empty batches are valid'({ storage }) {
    for (const results of [await storage.read([]), await storage.write({}), await storage.delete([])]) {
      assert.equal(results.assertSucceeded().size, 0)
    }
  },
}
