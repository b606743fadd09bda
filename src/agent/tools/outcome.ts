// What an effect's error says of the effect: that it did not happen, or that nobody can know.
import { TurnkeepError } from '../../errors'
import { TOOL_ENDINGS } from '../../words/for-model'

/** Storage V2 has the same code for a write whose answer was lost. */
export const OUTCOME_UNKNOWN = 'outcome_unknown'

class DeclaredUnknown extends TurnkeepError {}

export function outcomeUnknown(reason = TOOL_ENDINGS.unsure): Error {
  return new DeclaredUnknown(OUTCOME_UNKNOWN, String(reason))
}

export const isOutcomeUnknown = (value: unknown): value is Error => value instanceof DeclaredUnknown

/** The fields by which Node, undici, axios, the Azure SDKs and both MCP clients describe a failure. */
interface Described {
  name?: unknown
  message?: unknown
  code?: unknown
  syscall?: unknown
  statusCode?: unknown
  status?: unknown
  /** Where axios, got and ky keep the answer, and where the AWS SDKs do. */
  response?: Pick<Described, 'status' | 'statusCode'> | null
  $metadata?: { httpStatusCode?: unknown } | null
  /** Beside a numeric `code`, it marks an error of gRPC. */
  metadata?: unknown
  cause?: unknown
  errors?: unknown
  /** Where Stripe's client and database drivers keep the cause. */
  detail?: unknown
  originalError?: unknown
}

const BROKEN = new Set(
  `ECONNRESET ECONNABORTED EPIPE ETIMEDOUT ESOCKETTIMEDOUT ENETRESET ABORT_ERR ERR_CANCELED ERR_SOCKET_TIMEOUT
  ERR_SOCKET_CLOSED ERR_STREAM_PREMATURE_CLOSE ERR_HTTP2_STREAM_ERROR ERR_HTTP2_STREAM_CANCEL ERR_HTTP2_SESSION_ERROR
  UND_ERR_SOCKET UND_ERR_HEADERS_TIMEOUT UND_ERR_BODY_TIMEOUT UND_ERR_ABORTED UND_ERR_ABORT UND_ERR_DESTROYED
  UND_ERR_HEADERS_OVERFLOW UND_ERR_RES_CONTENT_LENGTH_MISMATCH REQUEST_SEND_ERROR PARSE_ERROR
  ${OUTCOME_UNKNOWN}`.split(/\s+/),
)

function causesOf({ cause, detail, originalError, errors }: Described): Described[] {
  const causes: unknown[] = [cause, detail, originalError, ...(Array.isArray(errors) ? (errors as unknown[]) : [])]
  return causes.filter((one) => typeof one === 'object' && one !== null)
}

/** The error and all that it wraps. A set visits what is added to it, and each once, even in a circle. */
function chainOf(error: unknown): Described[] {
  const chain = new Set(causesOf({ cause: error }))
  for (const link of chain) for (const cause of causesOf(link)) chain.add(cause)
  return [...chain]
}

function neverConnected({ code, syscall, message }: Described): boolean {
  // The Azure SDKs keep a system error's code and message, and drop the rest.
  const connecting = /^(connect|getaddrinfo) E|before secure TLS connection was established/.test(String(message))
  return connecting || syscall === 'connect' || syscall === 'getaddrinfo' || code === 'UND_ERR_CONNECT_TIMEOUT'
}

/** UNKNOWN, DEADLINE_EXCEEDED, INTERNAL and UNAVAILABLE. */
const GRPC_LOST = new Set<unknown>([2, 4, 13, 14])
const RPC_INTERNAL_ERROR = -32603

/** A server that fails, or a gateway that gives up on it, may do so after the effect. */
function serverFailed({ statusCode, status, code, response, $metadata, metadata }: Described): boolean {
  const statuses = [statusCode, status, code, response?.status, response?.statusCode, $metadata?.httpStatusCode]
  const is5xx = (one: unknown): boolean => ['number', 'string'].includes(typeof one) && /^5\d\d$/.test(String(one))
  return statuses.some(is5xx) || code === RPC_INTERNAL_ERROR || (metadata !== undefined && GRPC_LOST.has(code))
}

function mcpAnswerLost({ name, code, statusCode, message }: Described): boolean {
  if (name !== 'McpError' && name !== 'MCPClientError') return false
  // A gateway passes these two on from the server behind it.
  if (code === -32001 || (code === -32000 && /Connection closed/.test(String(message)))) return true
  if (name === 'McpError') return false
  if (typeof statusCode === 'number') return statusCode < 300
  return /^(Connection closed|Request timed out|Request was aborted|Failed to \w+ server response)|stream ended before/.test(
    String(message),
  )
}

function broke(link: Described): boolean {
  const { name, code, syscall } = link
  if (neverConnected(link)) return false
  // A wrapper often copies the code of its cause, which knows better when it happened.
  if (typeof code === 'string' && causesOf(link).some((cause) => cause.code === code)) return false
  if (serverFailed(link) || BROKEN.has(String(code)) || String(code).startsWith('HPE_')) return true
  if (/^E(HOST|NET)(UNREACH|DOWN)$/.test(String(code)) && syscall !== undefined) return true
  // Generated clients often name the class, and leave `name` as "Error".
  return [name, link.constructor?.name].some((one) => /(Timeout|Abort)Error$/.test(String(one))) || mcpAnswerLost(link)
}

/** Whether the call that threw this may have had its effect all the same. */
export function isAnswerLost(error: unknown): boolean {
  return chainOf(error).some((link) => isOutcomeUnknown(link) || broke(link))
}

/** Some clients throw a response's body, which `String` would make "[object Object]", or throw at. */
export function wordsOf(thrown: unknown): string {
  try {
    const { message = thrown, code, name } = (thrown ?? {}) as Described
    // Node's error for a host whose addresses all refuse has no message.
    if (message === '') return String(code ?? name ?? '')
    const isBare = typeof message === 'object' && (!message?.toString || String(message) === '[object Object]')
    return isBare ? JSON.stringify(message) : String(message)
  } catch {
    return TOOL_ENDINGS.unshowable
  }
}

/** The error that a result stands for: an MCP server's `isError`, or an `outcomeUnknown` that was returned. */
export function errorIn(result: unknown): Error | undefined {
  if (isOutcomeUnknown(result)) return result
  const { isError, content } = (result ?? {}) as { isError?: unknown; content?: ({ text?: unknown } | null)[] }
  if (isError !== true || !Array.isArray(content)) return undefined
  const texts = content.flatMap((part) => (typeof part?.text === 'string' ? part.text : []))
  const message = texts.join('\n') || TOOL_ENDINGS.reportedError
  // A server that is built on the MCP SDK sends the protocol's errors in this form too.
  const code = /^MCP error (-\d+):/.exec(message)?.[1]
  return Object.assign(new Error(message), code && { name: 'McpError', code: Number(code) })
}
