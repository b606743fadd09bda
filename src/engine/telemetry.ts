// Spans and metrics go through the OpenTelemetry API, which does nothing until an SDK is started.
import {
  context,
  metrics,
  ROOT_CONTEXT,
  SpanStatusCode,
  trace,
  type Attributes,
  type Context,
} from '@opentelemetry/api'
import { errorCode, TurnkeepError } from '../errors'
import type { StorageV2 } from '../storage/contract'
import { StorageServiceError } from '../storage/errors'

const tracer = trace.getTracer('turnkeep')

// The metrics API has no stand-in that finds an SDK started later, so instruments are looked up at each use.
export function count(name: string, amount = 1, attributes?: Attributes): void {
  metrics.getMeter('turnkeep').createCounter(`turnkeep.${name}`).add(amount, attributes)
}

const UNITS = {
  'turn.duration': 'ms',
  /** Each sighting of waiting work. The largest in a period is the age of the oldest. */
  'work.oldest_age': 's',
  /** Each look at a held thread. The largest in a period is the age of the longest hold. */
  'hold.age': 's',
}

export function recordTime(name: keyof typeof UNITS, ms: number, attributes?: Attributes): void {
  const histogram = metrics.getMeter('turnkeep').createHistogram(`turnkeep.${name}`, { unit: UNITS[name] })
  histogram.record(UNITS[name] === 's' ? ms / 1000 : ms, attributes)
}

export function inSpan<T>(name: string, attributes: Attributes, work: () => Promise<T>): Promise<T> {
  return tracer.startActiveSpan(name, { attributes }, async (span) => {
    try {
      return await work()
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR, message: errorCode(error) })
      throw error
    } finally {
      span.end()
    }
  })
}

/** An input carries this, so that its turn is one trace on however many instances it runs. */
export function currentTraceparent(): string | undefined {
  const span = trace.getActiveSpan()?.spanContext()
  return span && trace.isSpanContextValid(span)
    ? `00-${span.traceId}-${span.spanId}-0${span.traceFlags & 1}`
    : undefined
}

/** The part of a turn that runs under one lease. */
export class TurnSpan {
  readonly #context: Context

  constructor(
    threadId: string,
    readonly turn: number,
    traceparent: string | undefined,
  ) {
    const [, traceId, spanId, flags] = traceparent?.split('-') ?? []
    const parent =
      traceId && spanId
        ? trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: Number(flags), isRemote: true })
        : ROOT_CONTEXT
    const attributes = { 'turnkeep.thread_id': threadId, 'turnkeep.turn': turn }
    this.#context = trace.setSpan(parent, tracer.startSpan('turn', { attributes }, parent))
  }

  within<T>(work: () => T): T {
    return context.with(this.#context, work)
  }

  end(): void {
    trace.getSpan(this.#context)?.end()
  }
}

/** Adds a span to each call. It also gives a provider's own errors our class, by which turns know to try again. */
export function observed(storage: StorageV2): StorageV2 {
  const call = <T>(name: string, work: () => Promise<T>): Promise<T> =>
    inSpan(`storage.${name}`, {}, work).catch((error: unknown) => {
      if (error instanceof TurnkeepError) throw error
      throw new StorageServiceError('storage_failed', `Storage failed with ${errorCode(error)}.`, { cause: error })
    })
  return {
    storageVersion: 2,
    read: (keys, options) => call('read', () => storage.read(keys, options)),
    write: (changes, options) => call('write', () => storage.write(changes, options)),
    delete: (keys, options) => call('delete', () => storage.delete(keys, options)),
    list: (prefix, options) => call('list', () => storage.list(prefix, options)),
    purge: async (prefix, options) => storage.purge && call('purge', () => storage.purge!(prefix, options)),
  }
}
