import { Room } from '../src/room'
import { gate } from './engine/world'

const MB = 2 ** 20

test('work waits for room in order, what is small never waits, and a waiter can leave', async () => {
  const room = new Room(10 * MB)
  const begun = []
  const [first, leaving] = [gate(), new AbortController()]
  const run = (name, bytes, signal = undefined, until = undefined) =>
    room.use(bytes, async () => void (begun.push(name), await until), signal)

  const running = [run('first', 6 * MB, undefined, first.opened), run('too large', 11 * MB), run('behind it', MB)]
  const left = run('left', MB, leaving.signal)
  await run('small', 1000)
  leaving.abort(new Error('stopped'))
  await expect(left).rejects.toThrow('stopped')
  expect(begun.toSorted()).toEqual(['first', 'small'])

  await (first.open(), Promise.all(running))
  expect(begun.slice(2)).toEqual(['too large', 'behind it'])
  await expect(room.use(10 * MB, () => Promise.reject(new Error('failed')))).rejects.toThrow('failed')
  expect(room.fits(10 * MB)).toBe(true)
})
