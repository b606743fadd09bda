import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import type { StorageResult } from '../contract'
import { times, type Cases } from './scope'

const RACERS = 12

function count(results: StorageResult[], status: string): number {
  return results.filter((result) => result.status === status).length
}

export const raceCases: Cases = {
  async 'one of many racing creators wins, and one of many racing replacers'(scope) {
    const key = scope.key()
    const created = await times(RACERS, (n) => scope.write(key, { n }, { mode: 'createOnly' }))
    assert.equal(count(created, 'conflict'), RACERS - 1)
    const { version, value } = await scope.read(key)
    assert.equal(created[value!.n as number]!.status, 'succeeded')
    const replaced = await times(RACERS, (n) => scope.write(key, { n }, { expectedVersion: version }))
    assert.equal(count(replaced, 'conditionNotMet'), RACERS - 1)
    assert.equal(replaced[(await scope.read(key)).value!.n as number]!.status, 'succeeded')
  },

  async 'racing read-change-write loops lose no update'(scope) {
    const key = scope.key()
    await scope.put(key, { n: 0 })
    await times(RACERS, async () => {
      for (;;) {
        const { value, version } = await scope.read(key)
        const written = await scope.write(key, { n: (value!.n as number) + 1 }, { expectedVersion: version })
        if (written.status === 'succeeded') return
      }
    })
    assert.equal((await scope.read(key)).value?.n, RACERS)
  },

  async 'replace and delete without a version do not fail because of other writes'(scope) {
    const key = scope.key()
    await scope.put(key)
    const replaced = await times(RACERS, (n) => scope.write(key, { n }, { mode: n % 2 ? 'replace' : 'upsert' }))
    assert.equal(count(replaced, 'succeeded'), RACERS)
    const [deleted] = await Promise.all([scope.delete(key), times(RACERS, (n) => scope.put(key, { n }))])
    assert.equal(deleted.status, 'succeeded')
  },

  async 'one of many racing deletes succeeds'(scope) {
    await scope.put(scope.key())
    assert.equal(count(await times(RACERS, () => scope.delete(scope.key())), 'notFound'), RACERS - 1)
  },

  async 'neither a versioned upsert nor a replace brings back an item deleted at the same moment'(scope) {
    await times(RACERS, async (n) => {
      const key = scope.key(`${n}`)
      const expectedVersion = await scope.put(key)
      const write = sleep(n).then(() => scope.write(key, {}, n % 2 ? { expectedVersion } : { mode: 'replace' }))
      await Promise.all([scope.delete(key), write])
      assert.equal((await scope.read(key)).status, 'notFound')
    })
  },

  async 'a write that loses its answer to an abort never claims more than it knows'(scope) {
    await times(RACERS, async (n) => {
      const key = scope.key(`${n}`)
      const outcome = await scope.write(key, {}, { mode: 'createOnly', signal: AbortSignal.timeout(n * 2) }).then(
        ({ status }) => status,
        (error: Error) => error.name,
      )
      if (outcome === 'OutcomeUnknownError') return
      assert.match(outcome, /^(succeeded|TimeoutError)$/)
      assert.equal((await scope.read(key)).status, outcome === 'succeeded' ? 'succeeded' : 'notFound')
    })
  },

  async 'a call whose signal is already aborted does nothing'(scope) {
    const { storage } = scope
    const key = scope.key()
    const version = await scope.put(key)
    const signal = AbortSignal.abort(new Error('Stopped'))
    const stopped = { message: 'Stopped' }
    await assert.rejects(storage.read([key], { signal }), stopped)
    await assert.rejects(storage.write({ [key]: {} }, { signal }), stopped)
    await assert.rejects(storage.delete([key], { signal }), stopped)
    await assert.rejects(storage.list(key, { signal }), stopped)
    assert.equal((await scope.read(key)).version, version)
  },
}
