// What an effect's error says of the effect: that it did not happen, or that nobody can know.
import { TurnkeepError } from '../../errors'

/** Storage V2 has the same code for a write whose answer was lost. */
export const OUTCOME_UNKNOWN = 'outcome_unknown'

class DeclaredUnknown extends TurnkeepError {}

export function outcomeUnknown(reason = 'The tool could not tell whether it took effect.'): Error {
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

/** A caller of an MCP tool cannot add `outcomeUnknown` to it, so a 5xx counts too. */
function mcpAnswerLost({ name, code, statusCode, message }: Described): boolean {
  if (name !== 'McpError' && name !== 'MCPClientError') return false
  // A gateway passes these two on from the server behind it.
  if (code === -32001 || (code === -32000 && /Connection closed/.test(String(message)))) return true
  if (name === 'McpError') return false
  if (typeof statusCode === 'number') return statusCode >= 500 || statusCode < 300
  return /^(Connection closed|Request timed out|Request was aborted|Failed to \w+ server response)|stream ended before/.test(
    String(message),
  )
}

function broke(link: Described): boolean {
  const { name, code, syscall } = link
  if (neverConnected(link)) return false
  // A wrapper often copies the code of its cause, which knows better when it happened.
  if (typeof code === 'string' && causesOf(link).some((cause) => cause.code === code)) return false
  if (BROKEN.has(String(code)) || String(code).startsWith('HPE_')) return true
  if (/^E(HOST|NET)(UNREACH|DOWN)$/.test(String(code)) && syscall !== undefined) return true
  // Generated clients often name the class, and leave `name` as "Error".
  return [name, link.constructor?.name].some((one) => /(Timeout|Abort)Error$/.test(String(one))) || mcpAnswerLost(link)
}

/**
 * Whether a call that threw this is `unknown` and not `failed`. One that is safe to repeat loses nothing by failing,
 * unless its author says so. After an interrupted attempt, only an answer from the other side settles it.
 */
export function leavesUnknown(error: unknown, replay: 'never' | 'safe' = 'never', interrupted = false): boolean {
  return chainOf(error).some(
    (link) =>
      isOutcomeUnknown(link) || (interrupted ? broke(link) || neverConnected(link) : replay !== 'safe' && broke(link)),
  )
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
    return 'It threw a value that cannot be shown.'
  }
}

/** The error that a result stands for: an MCP server's `isError`, or an `outcomeUnknown` that was returned. */
export function errorIn(result: unknown): Error | undefined {
  if (isOutcomeUnknown(result)) return result
  const { isError, content } = (result ?? {}) as { isError?: unknown; content?: ({ text?: unknown } | null)[] }
  if (isError !== true || !Array.isArray(content)) return undefined
  const texts = content.flatMap((part) => (typeof part?.text === 'string' ? part.text : []))
  return new Error(texts.join('\n') || 'The tool reported an error.')
}
