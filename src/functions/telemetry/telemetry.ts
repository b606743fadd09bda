import type { InvocationContext } from '@azure/functions'
import { describeError } from '../../errors'
import type { Settings } from '../settings'
import { log } from './log'
import type { TelemetrySdk } from './telemetry-sdk'

type Handler<Input, Result> = (input: Input, context: InvocationContext) => Result | Promise<Result>

interface Telemetry {
  /** Runs each invocation of a handler under the span that the Functions host made for it. */
  traced<Input, Result>(handler: Handler<Input, Result>): Handler<Input, Result>
  /** Sends what is still buffered. Absent when nothing is exported. */
  flush?(): Promise<void>
}

/** Exports spans and metrics to Application Insights. Without its connection string, no SDK is loaded. */
export function createTelemetry(settings: Settings | undefined): Telemetry {
  const connectionString = process.env.APPLICATIONINSIGHTS_CONNECTION_STRING?.trim()
  if (!settings || !connectionString) return { traced: (handler) => handler }

  let sdk: Promise<TelemetrySdk | undefined> | undefined
  const start = async (): Promise<TelemetrySdk | undefined> => {
    try {
      return (await import('./telemetry-sdk')).startSdk(connectionString, settings)
    } catch (error) {
      // Turns matter more than their telemetry, so the app goes on without it.
      log('error', 'telemetry.failed', { setting: 'APPLICATIONINSIGHTS_CONNECTION_STRING', ...describeError(error) })
      return undefined
    }
  }
  return {
    traced: (handler) => async (input, context) => {
      const run = () => handler(input, context)
      const started = await (sdk ??= start())
      return started ? started.under(context.traceContext?.traceParent, run) : run()
    },
    flush: async () => (await sdk)?.flush(),
  }
}
