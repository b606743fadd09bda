// From whatever a provider throws to what the engine should do about it.
import { messageOf } from '../../errors'
import { ModelError } from './ports'

/** What the AI SDK's errors, and those that a server puts into its stream, may hold. */
interface ProviderError {
  name?: string
  code?: unknown
  functionality?: string
  statusCode?: number
  responseBody?: string
  responseHeaders?: Record<string, string>
}

const FILTERED = /content[_ ](filter|policy|management policy)|ResponsibleAIPolicyViolation/i
/** Only a shortcut: an overflow in other words is found by trying a shorter prompt. */
const OVERFLOW = /context[_ ](length|window|size|limit)|too many tokens|prompt (is )?too long/i
/** An error within a stream has no status of its own, and the SDK makes one up. So these codes count first. */
const FILTER_CODE = /\b(content_filter|content_policy_violation|ResponsibleAIPolicyViolation)\b/i
const THROTTLE_CODE = /\b(rate_limit\w*|too_many_requests|no_capacity|server_is_overloaded)\b/i
/** The second is OpenAI's 429 for a request that is larger than a whole minute's quota. */
const OVERFLOW_CODE = /\bcontext_length_exceeded\b|\bRequest too large for\b/
const UNSENDABLE_PROMPT =
  /^AI_(Invalid(Prompt|MessageRole|DataContent)|MissingToolResults|Unsupported|NoSuchProviderRef)/
const MISCONFIGURED = /^AI_(InvalidArgument|LoadAPIKey|LoadSetting)/
/** Servers answer a prompt that is too long with any of these. */
const DOUBTFUL_STATUSES = [400, 422, 429, 500]

function retryAfterMs(headers: Record<string, string> = {}): number | undefined {
  const after = headers['retry-after'] ?? ''
  const candidates = [
    parseFloat(headers['retry-after-ms'] ?? ''),
    Number(after || NaN) * 1000,
    Date.parse(after) - Date.now(),
  ]
  return candidates.find((ms) => ms >= 0)
}

function kindOf(
  { name = '', statusCode: status = 0, responseBody, code, functionality }: ProviderError,
  message: string,
): ModelError['kind'] {
  if (/media type/i.test(functionality ?? '')) return 'unsupported_file'
  const said = `${responseBody ?? ''} ${message} ${String(code)}`
  // A 5xx may say that the filter itself is down, so only the error's own code tells of a filtered prompt there.
  const codes = [code, ...(responseBody?.match(/"code"\s*:\s*"\w+"/g) ?? [])].join(' ')
  if (FILTER_CODE.test(codes)) return 'filtered'
  if (OVERFLOW_CODE.test(said)) return 'overflow'
  if (THROTTLE_CODE.test(codes) || [408, 409, 429].includes(status) || status >= 500) return 'unavailable'
  if (FILTERED.test(said)) return 'filtered'
  if (status === 413 || OVERFLOW.test(said)) return 'overflow'
  return status >= 400 || UNSENDABLE_PROMPT.test(name) || MISCONFIGURED.test(name) ? 'refused' : 'unavailable'
}

export function classifyError(cause: unknown, streamHeaders?: Record<string, string>): ModelError {
  if (cause instanceof ModelError) return cause
  const thrown: ProviderError = cause ?? {}
  const { name = '', statusCode: status } = thrown
  const answered = status && status < 400 ? "The model's answer broke off" : `The model answered ${status}`
  const message = `${status ? answered : 'The model call failed'}: ${messageOf(cause)}`
  const error = new ModelError(kindOf(thrown, message), message, retryAfterMs(thrown.responseHeaders ?? streamHeaders))
  const inDoubt = status
    ? DOUBTFUL_STATUSES.includes(status)
    : name === 'AI_StreamProviderError' || UNSENDABLE_PROMPT.test(name)
  return Object.assign(error, { cause, promptInDoubt: inDoubt && error.kind !== 'filtered' })
}
