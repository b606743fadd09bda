import { AsyncLocalStorage } from 'node:async_hooks'
import type { InvocationContext } from '@azure/functions'
import type { Log } from '../../engine/ports'

const invocation = new AsyncLocalStorage<{ context?: InvocationContext }>()

/** Ties what `run` logs to the invocation, for as long as that lasts. */
export async function withInvocation<T>(context: InvocationContext, run: () => Promise<T>): Promise<T> {
  const current: { context?: InvocationContext } = { context }
  try {
    return await invocation.run(current, run)
  } finally {
    // A turn may outlive its request, and the platform objects to logging through a finished invocation.
    current.context = undefined
  }
}

export const logLine = (...[level, event, fields]: Parameters<Log>): string =>
  JSON.stringify({ time: new Date().toISOString(), level, event, ...fields })

/** Writes one line of JSON. Callers pass ids and counts, never message text or secrets. */
export const log: Log = (level, event, fields) => {
  const target = invocation.getStore()?.context ?? console
  target[level](logLine(level, event, fields))
}
