// Calls that a tool or a step makes to another system, whose answers `checkCrashes` can lose.
import { currentTrial } from './trial'

/** As Node's `fetch` reports it. */
const brokenConnection = (): Error =>
  new TypeError('fetch failed', {
    cause: Object.assign(new Error('read ECONNRESET'), { code: 'ECONNRESET', syscall: 'read' }),
  })

async function losable<Result>(what: string, call: () => Result): Promise<Awaited<Result>> {
  const isLost = currentTrial()?.faultAt('remote', what) !== undefined
  const result = await call()
  if (isLost) throw brokenConnection()
  return result
}

/**
 * Makes a function stand for another system, such as a bank. `checkCrashes` then has a case for each of its calls, in
 * which it runs, and its caller gets the error of a broken connection.
 */
export function remote<Input extends unknown[], Result>(
  act: (...input: Input) => Result,
): (...input: Input) => Promise<Awaited<Result>> {
  return (...input) => losable(`the call of ${act.name || 'a remote function'}`, () => act(...input))
}

let checks = 0
let realFetch = globalThis.fetch

function watching(real: typeof fetch): typeof fetch {
  return (input, init) => {
    const { url, method: ownMethod } = input instanceof Request ? input : { url: String(input), method: 'GET' }
    const method = (init?.method ?? ownMethod).toUpperCase()
    if (!currentTrial()?.isStubborn || method === 'GET' || method === 'HEAD') return real(input, init)
    // A query may hold a secret.
    return losable(`${method} ${url.split('?')[0]}`, () => real(input, init))
  }
}

/** Meanwhile each request of the global `fetch` that may change something is a remote call. Checks may overlap. */
export async function withRemoteFetch<Result>(check: () => Promise<Result>): Promise<Result> {
  if (checks++ === 0) globalThis.fetch = watching((realFetch = globalThis.fetch))
  try {
    return await check()
  } finally {
    if (--checks === 0) globalThis.fetch = realFetch
  }
}
