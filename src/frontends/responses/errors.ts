import { z } from 'zod'
import { TurnkeepError } from '../../errors'
import { json, type HeaderFields } from '../../http/json'
import { toProblem, type ErrorFormat } from '../../http/problems'

/** A refusal of a Responses request. `param` names the parameter at fault, as in OpenAI's errors. */
export class ResponsesError extends TurnkeepError {
  override name = 'ResponsesError'

  constructor(
    code: string,
    message: string,
    readonly param?: string,
  ) {
    super(code, message)
  }
}

export function unsupported(param: string, advice: string): ResponsesError {
  return new ResponsesError('unsupported_parameter', `"${param}" is not supported. ${advice}`, param)
}

export function invalid(param: string, problem: string): ResponsesError {
  return new ResponsesError('invalid_request', `"${param}": ${problem}`, param)
}

export function responseNotFound(): ResponsesError {
  const message = 'There is no such response. It may have been erased, or have passed the retention of the journal.'
  return new ResponsesError('response_not_found', message)
}

export function previousNotFound(): ResponsesError {
  const message =
    '"previous_response_id" names no response. It may have been erased, or have passed the retention of the journal.'
  return new ResponsesError('previous_response_not_found', message, 'previous_response_id')
}

export const openAiErrors: ErrorFormat = {
  mediaType: 'application/json',
  schema: z.object({
    error: z.object({ message: z.string(), type: z.string(), param: z.string().nullable(), code: z.string() }),
  }),
  toProblem,
  write({ status, code, message, headers }, cause) {
    const type = status >= 500 ? 'server_error' : status === 429 ? 'rate_limit_error' : 'invalid_request_error'
    const param = (cause instanceof ResponsesError && cause.param) || null
    // OpenAI's clients repeat a 409, which there means a lock timeout.
    const final: HeaderFields = status === 409 ? { 'x-should-retry': 'false' } : {}
    return json({ error: { message, type, param, code } }, status, { ...final, ...headers })
  },
}
