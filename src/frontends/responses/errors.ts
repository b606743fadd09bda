import { TurnkeepError } from '../../errors'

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
