// The one place where an error gets its status.
import { randomUUID } from 'node:crypto'
import { STATUS_CODES } from 'node:http'
import { z } from 'zod'
import { TurnkeepError } from '../errors'
import { StorageBatchError } from '../storage/batch-errors'
import { StorageInputError, StorageServiceError } from '../storage/errors'
import { json, type HeaderFields } from './json'

/** Thrown to answer with a status and a stable code. The message is shown to the caller, and `fields` beside it. */
export class HttpProblem extends TurnkeepError {
  constructor(
    readonly status: number,
    code: string,
    message: string,
    readonly headers: HeaderFields = {},
    readonly fields: object = {},
  ) {
    super(code, message)
  }
}

const retryLater = { 'retry-after': '5' }

const statusByCode: [RegExp, number][] = [
  [/^inbox_full$/, 429],
  [/^(turn_not_started|invalid_settings|thread_busy|agent_paused)$|_unavailable$/, 503],
  [/^turn_still_running$/, 504],
  [/^sign_in_not_configured$/, 501],
  [/^(thread_erased|answer_expired)$/, 410],
  [/^not_an_approver$/, 403],
  [/^(concern_changed|turn_not_retryable)$/, 409],
  [/^(execution_not_(started|resolvable)|thread_moved|type_not_registered|bot_uninstalled)$/, 409],
  [
    /^(idempotency_key_reused|approval_(on_branch|already_decided)|previous_response_unfinished|message_acted_on)$/,
    409,
  ],
  [/^(unsupported_parameter|value_not_savable)$/, 400],
  [/_not_found$/, 404],
  [/_too_large$/, 413],
  [/^invalid_/, 400],
]

function statusOf(error: TurnkeepError): number | undefined {
  // A missing container is the service's fault, whatever its code says.
  if (error instanceof StorageServiceError) return 503
  const status = statusByCode.find(([pattern]) => pattern.test(error.code))?.[1]
  return status ?? (error instanceof StorageInputError ? 400 : undefined)
}

/** The answer that an error deserves. Only errors that were written for the caller show their message. */
export function toProblem(error: unknown): HttpProblem {
  if (error instanceof HttpProblem) return error
  if (error instanceof TurnkeepError) {
    const status = statusOf(error)
    const headers = status === 429 || status === 503 ? retryLater : {}
    if (status) return new HttpProblem(status, error.code, error.message, headers)
  }
  return new HttpProblem(500, 'internal_error', 'The request failed unexpectedly. The log has the cause.')
}

/** These say only how the caller's own request stands. Any other fault of the app may name its services or types. */
const TOLD_IN_FULL = /^(turn_not_started|turn_still_running|thread_busy|agent_paused)$/

/** An end user gets a fault's code and a reference. Log the problem's `fields`, so that the reference finds the cause. */
export function problemFor(caller: { isEndUser?: boolean }, error: unknown, problem = toProblem(error)): HttpProblem {
  const { status, code, headers } = problem
  const isFault = status >= 500 || code === 'type_not_registered'
  if (!caller.isEndUser || error instanceof HttpProblem || !isFault || TOLD_IN_FULL.test(code)) return problem
  const reference = randomUUID()
  const message = `The request could not be completed (${code}). Reference: ${reference}`
  return new HttpProblem(status, code, message, headers, { reference })
}

export const notAnswering = (): HttpProblem =>
  new HttpProblem(
    503,
    'storage_unavailable',
    'Storage or the queue is not answering. Send the request again.',
    retryLater,
  )

/** A channel sends an activity again after a 503, so that is its answer to whatever may pass by then. */
export function toChannelProblem(error: unknown): HttpProblem {
  const problem = toProblem(error)
  const { code, message } = problem
  if (code === 'internal_error') return notAnswering()
  const passes = code === 'turn_still_running' || code === 'type_not_registered'
  return passes ? new HttpProblem(503, code, message, retryLater) : problem
}

/** The storage gateway's caller acts on storage's own errors, key by key. */
export function toStorageProblem(error: unknown): HttpProblem {
  if (error instanceof StorageInputError) {
    return new HttpProblem(error.code === 'value_too_large' ? 413 : 400, error.code, error.message)
  }
  if (!(error instanceof StorageServiceError)) return toProblem(error)
  const perKey = error instanceof StorageBatchError && {
    results: error.results,
    errors: Object.fromEntries([...error.errors].map(([key, { code, message }]) => [key, { code, detail: message }])),
  }
  // Repeating a change whose outcome is unknown is for the caller to decide.
  const headers = error.code === 'storage_unavailable' ? retryLater : {}
  return new HttpProblem(error.code === 'item_unreadable' ? 500 : 503, error.code, error.message, headers, perKey || {})
}

/** How a function answers with an error. */
export interface ErrorFormat {
  mediaType: string
  schema: z.ZodType
  toProblem(error: unknown): HttpProblem
  write(problem: HttpProblem, cause?: unknown): Response
}

export const problemJson = {
  mediaType: 'application/problem+json',
  schema: z.object({ title: z.string(), status: z.int(), code: z.string().describe('Stable.'), detail: z.string() }),
  toProblem,
  write({ status, code, message, headers, fields }: HttpProblem): Response {
    const body = { title: STATUS_CODES[status], status, code, detail: message, ...fields }
    return json(body, status, { 'content-type': 'application/problem+json', ...headers })
  },
} satisfies ErrorFormat
