// A step's result or error is stored, and the handler gets the stored form. So its first run sees what a replay sees.
import { isAnswerLost, isOutcomeUnknown, wordsOf } from '../../agent/tools/outcome'
import { messageOf, TurnkeepError } from '../../errors'
import type { AttemptOutcome } from '../../protocol/calls/outcomes'
import type { Call, EncodedState } from '../../record/head'
import { restore } from '../../record/state/checkpoints'
import { encode } from '../../record/state/codec'
import { classOf, inspect, toJson, typeOf } from '../../record/state/savable'
import type { StateTypes } from '../../record/views'
import type { ThreadScope } from '../run/turn-context'

const MAX_DEPTH = 8
const BUILT_IN: Record<string, ErrorConstructor | undefined> = { TypeError, RangeError, SyntaxError, URIError }

/** `error` for an `Error` whose class is not in `types`, and `value` for anything else. */
type Thrown = { value: unknown } | { error: { name: string; message: string; isOurs: boolean; fields: object } }

/** The value without what cannot be stored: references back to itself, and objects such as sockets and requests. */
function plainPartOf(value: unknown, seen = new Set<unknown>(), depth = 0): unknown {
  if (typeof value === 'function' || typeof value === 'symbol') return undefined
  if (typeof value !== 'object' || value === null) return value
  const kind = classOf(value)
  if (kind === 'Date') return value
  const isKept = depth === 0 || kind === 'Object' || kind === 'Array'
  if (!isKept || seen.has(value) || depth > MAX_DEPTH) return undefined
  seen.add(value)
  const partOf = (part: unknown): unknown => plainPartOf(part, seen, depth + 1)
  if (Array.isArray(value)) return value.map(partOf)
  const fields = Object.entries(value).map(([name, part]) => [name, partOf(part)] as const)
  return Object.fromEntries(fields.filter(([name, part]) => part !== undefined && name !== '__proto__'))
}

/** The first of these forms that can be stored. */
function firstOf<T>(...forms: (() => T)[]): T | undefined {
  for (const form of forms) {
    try {
      return form()
    } catch {
      // The next form keeps less.
    }
  }
  return undefined
}

/** The step has had its effect, so a result that cannot be stored whole is no failure. */
function returned(value: unknown, types: StateTypes): AttemptOutcome {
  if (value === undefined) return { kind: 'returned' }
  const stored = (kept: unknown, note?: string): AttemptOutcome => {
    // What state could not hold, such as an instance of an SDK's class, is kept as its JSON.
    const typed = firstOf(() =>
      inspect(kept, 'the result', types).isJson ? undefined : encode(kept, 'the result', types),
    )
    return { kind: 'returned', result: toJson(kept, 'the result'), typed, note }
  }
  const outcome = firstOf(
    () => stored(value),
    () => stored(plainPartOf(value), 'The step ran. Only the plain fields of its result could be saved.'),
  )
  return outcome ?? { kind: 'returned', note: 'The step ran. Its result could not be saved.' }
}

function threw(value: unknown, types: StateTypes): AttemptOutcome {
  const error = messageOf(wordsOf(value))
  const isError = Object.prototype.toString.call(value) === '[object Error]' || value instanceof Error
  const keep = (thrown: Thrown): EncodedState => encode(thrown, 'the error', types)
  const keepError = (fields: object): EncodedState => {
    const { name = 'Error', message = error } = isError ? (value as Error) : {}
    return keep({
      error: { name: String(name), message: String(message), isOurs: value instanceof TurnkeepError, fields },
    })
  }
  // A `code` may be a getter of the error's class.
  const code = (): object => plainPartOf({ code: (value as { code?: unknown }).code }) as object
  const thrown = firstOf(
    () =>
      isError && !typeOf(value, types) ? keepError({ ...code(), ...(plainPartOf(value) as object) }) : keep({ value }),
    () => (isError ? keepError(code()) : keep({ value: plainPartOf(value) })),
    () => keepError({}),
  )
  return { kind: isAnswerLost(value) ? 'lost' : 'threw', error, thrown }
}

function toThrow(thrown: Thrown): unknown {
  if ('value' in thrown) return thrown.value
  const { name, message, isOurs, fields } = thrown.error
  const Class = Object.hasOwn(BUILT_IN, name) ? BUILT_IN[name] : undefined
  return Object.assign(isOurs ? new TurnkeepError('', message) : new (Class ?? Error)(message), fields, { name })
}

/** Calls a step's function, and gives what is stored of how that ended. */
export async function runStepFunction(call: () => unknown, types: StateTypes): Promise<AttemptOutcome> {
  try {
    const value = await call()
    return isOutcomeUnknown(value) ? threw(value, types) : returned(value, types)
  } catch (error) {
    return threw(error, types)
  }
}

export type Outcome = { value: unknown } | { error: unknown }

export async function resultOfStep(step: Call<'completed'>, { thread, services }: ThreadScope): Promise<unknown> {
  const { toolName, typed, result } = step
  return typed ? restore(thread, typed, `Step "${toolName}"`, services.types) : result && thread.items.load(result)
}

/** What a step that has settled gives or throws. This itself throws only if the outcome cannot be read. */
export async function outcomeOfStep(step: Call, scope: ThreadScope): Promise<Outcome> {
  if (step.status === 'completed') return { value: await resultOfStep(step, scope) }
  const { thrown, error = `It is ${step.status}.` } = step.status === 'failed' ? step : {}
  if (!thrown) return { error: new TurnkeepError('step_failed', error) }
  const stored = await restore<Thrown>(scope.thread, thrown, `Step "${step.toolName}"`, scope.services.types)
  return { error: toThrow(stored) }
}
