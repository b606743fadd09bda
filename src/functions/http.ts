import { STATUS_CODES } from 'node:http'
import type { HttpRequest, HttpResponseInit } from '@azure/functions'
import type { ZodType } from 'zod'
import { TurnkeepError } from '../errors'
import { StorageInputError, StorageServiceError } from '../storage/errors'

type HeaderFields = Record<string, string>

export const megabyte = 1024 * 1024

/** Thrown by a handler to answer with a status and a stable code. The detail is shown to the caller. */
export class HttpProblem extends Error {
  override readonly name = 'HttpProblem'

  constructor(
    readonly status: number,
    readonly code: string,
    readonly detail: string,
    readonly headers: HeaderFields = {},
  ) {
    super(detail)
  }
}

export function json(body: unknown, status = 200, headers: HeaderFields = {}): HttpResponseInit {
  return {
    status,
    body: JSON.stringify(body),
    headers: {
      'content-type': 'application/json',
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
      ...headers,
    },
  }
}

export function problem(status: number, code: string, detail: string, headers: HeaderFields = {}): HttpResponseInit {
  const body = { title: STATUS_CODES[status], status, code, detail }
  return json(body, status, { 'content-type': 'application/problem+json', ...headers })
}

/** Reads a JSON body and checks it. Throws `body_too_large` (413), `invalid_json` or `invalid_request` (400). */
export async function readJson<T>(request: HttpRequest, schema: ZodType<T>, limitBytes = megabyte): Promise<T> {
  return checkInput(schema, parseJson(await readBytes(request, limitBytes)))
}

/** Checks a body or a query against a schema. Throws `invalid_request` (400), naming the fields at fault. */
export function checkInput<T>(schema: ZodType<T>, input: unknown): T {
  const checked = schema.safeParse(input)
  if (checked.success) return checked.data
  const causes = checked.error.issues.slice(0, 5).map(({ path, message }) => {
    const field = path.map(String).join('.')
    return `${field ? `"${field.slice(0, 200)}"` : 'The request'}: ${message.slice(0, 300)}`
  })
  throw new HttpProblem(400, 'invalid_request', causes.join('; '))
}

async function readBytes(request: HttpRequest, limitBytes: number): Promise<Buffer> {
  const tooLarge = (): HttpProblem => {
    const limit = limitBytes % megabyte === 0 ? `${limitBytes / megabyte} MB` : `${limitBytes} bytes`
    return new HttpProblem(413, 'body_too_large', `The request body is over the limit of ${limit}.`)
  }
  if (Number(request.headers.get('content-length')) > limitBytes) throw tooLarge()

  const chunks: Uint8Array[] = []
  let size = 0
  try {
    // Cancelling would close the connection before the caller has the refusal.
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      size += chunk.byteLength
      if (size > limitBytes) break
      chunks.push(chunk)
    }
  } catch {
    throw new HttpProblem(400, 'body_incomplete', 'The connection closed before the whole request body arrived.')
  }
  if (size > limitBytes) throw tooLarge()
  return Buffer.concat(chunks)
}

function parseJson(bytes: Buffer): unknown {
  if (bytes.length === 0) throw new HttpProblem(400, 'invalid_json', 'The request has no body. Send a JSON object.')
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes))
  } catch (error) {
    throw new HttpProblem(400, 'invalid_json', `The request body is not JSON in UTF-8: ${(error as Error).message}`)
  }
}

const statusByCode: [RegExp, number][] = [
  [/^inbox_full$/, 429],
  [/^(turn_not_started|invalid_settings|thread_busy)$|_unavailable$/, 503],
  [/^turn_still_running$/, 504],
  [/^(thread_erased|answer_expired)$/, 410],
  [/^not_an_approver$/, 403],
  [/^(execution_not_(started|resolvable)|thread_moved|type_not_registered|bot_uninstalled)$/, 409],
  [/^(idempotency_key_reused|approval_(on_branch|already_decided)|previous_response_unfinished)$/, 409],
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
    const retry: HeaderFields = status === 429 || status === 503 ? { 'retry-after': '5' } : {}
    if (status) return new HttpProblem(status, error.code, error.message, retry)
  }
  return new HttpProblem(500, 'internal_error', 'The request failed unexpectedly. The log has the cause.')
}
