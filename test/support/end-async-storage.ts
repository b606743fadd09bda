// On Node 20 and 22, an AsyncLocalStorage that has been used adds to the cost of every promise until it is disabled.
// Each test file loads its own, so without this a worker would grow slower with each file that it runs.
import { AsyncLocalStorage } from 'node:async_hooks'

const { run } = AsyncLocalStorage.prototype
const used = new Set()

AsyncLocalStorage.prototype.run = function (...args) {
  used.add(this)
  return run.apply(this, args)
}

afterAll(() => {
  AsyncLocalStorage.prototype.run = run
  for (const storage of used) storage.disable()
})
