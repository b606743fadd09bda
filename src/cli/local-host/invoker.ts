import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { InvocationContext, type LogLevel, type TriggerMetadata } from '@azure/functions'
import { describeError } from '../../errors'
import { log } from '../../functions/telemetry/log'
import type { RegisteredFunction } from './registry'

/** An open console polls and a timer ticks. Their lines would bury all else. A log that is piped keeps them. */
function print(level: LogLevel, ...parts: unknown[]): void {
  const isRoutine = /"event":"(tick\.finished|audit","action":"(threads\.\w+|\w+\.read))"/.test(String(parts[0]))
  if (isRoutine && process.stdout.isTTY) return
  console[['warning', 'error', 'critical'].includes(level) ? 'error' : 'log'](...parts)
}

/** Calls functions, and knows which are still running. */
export class Invoker {
  readonly #running = new Set<Promise<unknown>>()

  async invoke(target: RegisteredFunction, input: unknown, triggerMetadata?: TriggerMetadata): Promise<unknown> {
    const ids = { functionName: target.name, invocationId: randomUUID() }
    const context = new InvocationContext({ ...ids, triggerMetadata, logHandler: print })
    const running = (async () => target.handler(input, context))()
    this.#running.add(running)
    try {
      return await running
    } catch (error) {
      log('error', 'function.failed', { function: target.name, ...describeError(error) })
      throw error
    } finally {
      this.#running.delete(running)
    }
  }

  /** Waits a little for running invocations. A turn that is cut off is taken over after the restart. */
  async settle(graceMs: number): Promise<void> {
    await Promise.race([Promise.allSettled(this.#running), sleep(graceMs, undefined, { ref: false })])
  }
}
