import { MemoryStorage } from 'turnkeep/storage'
import { ItemShelf } from '../../src/record/logs/item-shelf'

/** A shelf that has cached nothing, over a storage that holds the item `p1`. */
async function coldShelf() {
  const storage = new MemoryStorage()
  await new ItemShelf(storage).write(new Map([['p1', 'one']]))
  return { storage, shelf: new ItemShelf(storage) }
}

test('readers of one item share one load, and later ones need none', async () => {
  const { storage, shelf } = await coldShelf()
  const read = jest.spyOn(storage, 'read')
  expect(await Promise.all([shelf.read('p1'), shelf.read('p1')])).toEqual(['one', 'one'])
  expect(await shelf.read('p1')).toBe('one')
  expect(read).toHaveBeenCalledTimes(1)
})

test('a load that fails tells each of its readers, and is not remembered', async () => {
  const { storage, shelf } = await coldShelf()
  const reason = new Error('Storage is down.')
  jest.spyOn(storage, 'read').mockRejectedValueOnce(reason)
  const failed = { status: 'rejected', reason }
  expect(await Promise.allSettled([shelf.read('p1'), shelf.read('p1')])).toEqual([failed, failed])
  expect(await shelf.read('p1')).toBe('one')
})

test('a reader gets its item although others have filled the cache while it loaded', async () => {
  const { storage, shelf } = await coldShelf()
  const stored = await storage.read(['p1'])
  let answer
  jest.spyOn(storage, 'read').mockReturnValueOnce(new Promise((resolve) => (answer = resolve)))
  const reading = shelf.read('p1')
  const part = 'x'.repeat(256 * 1024)
  await shelf.write(new Map(Array.from({ length: 60 }, (_, n) => [`pOther${n}`, part])))
  answer(stored)
  expect(await reading).toBe('one')
})
