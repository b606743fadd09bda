// An MCP server's tools as tools of ours, over one session for each set of headers.
import { MCPClientError } from '@ai-sdk/mcp'
import { jsonSchema } from 'ai'
import { LRUCache } from 'lru-cache'
import { errorCode, TurnkeepError } from '../../errors'
import { digest } from '../../record/names'
import type { Freshness, RunnableTool, ToolContext, ToolList, ToolsetContext } from '../agent'
import { OUTCOME_UNKNOWN } from '../tools/outcome'
import type { CheckedTool, Definition } from './definitions'
import { McpSession } from './mcp-session'
import { toModelOutput, withWholeError, type McpResult } from './result'

/** Headers, or a function of the tool's context that gives them. One whose value is undefined is not sent. */
export type McpHeaders =
  | Record<string, string | undefined>
  | ((context: ToolsetContext) => Record<string, string | undefined> | PromiseLike<Record<string, string | undefined>>)

const MAX_SESSIONS = 200
const HEADER_MISMATCH = -32020

/**
 * The session is gone, for which the protocol says 404 and servers built on the SDK's examples say 400, or its list is
 * older than a tool's headers. In no case has the server acted on the request.
 */
function needsNewSession(error: unknown): boolean {
  if (!MCPClientError.isInstance(error)) return false
  if (error.code === HEADER_MISMATCH) return true
  return error.statusCode === 404 || (error.statusCode === 400 && /session|not initialized/i.test(error.message))
}

/** The client parses only an answer that says 2xx, so the server has taken the call. */
const isGarbled = (error: unknown): boolean => /(Syntax|Zod)Error$/.test(errorCode(error))

export class McpServer {
  readonly #sessions = new LRUCache<string, McpSession>({ max: MAX_SESSIONS, dispose: (session) => session.retire() })
  readonly #lists = new WeakMap<CheckedTool[], ToolList>()
  readonly #url: string

  constructor(
    url: string | URL,
    private readonly headers: McpHeaders,
    private readonly trustHints: boolean,
  ) {
    this.#url = String(url).trim()
    if (!/^https?:$/.test(URL.parse(this.#url)?.protocol ?? '')) {
      throw new TurnkeepError('invalid_toolset_url', 'Its "url" is not an http or https address.')
    }
  }

  /** @internal */
  async list(context: ToolsetContext, freshness?: Freshness): Promise<ToolList> {
    // Listing is harmless to repeat, whatever went wrong with a session that had been idle.
    const checked = await this.#inSession(
      context,
      (session) => session.tools(freshness),
      (_error, isNew) => !isNew,
    )
    const usable = checked.filter((tool) => tool.kind === 'usable')
    const list = this.#lists.get(checked) ?? {
      tools: new Map(usable.map(({ name, definition }) => [name, this.#toolOf(definition)])),
      mended: usable.flatMap(({ name, isMended }) => (isMended ? name : [])),
      leftOut: checked.filter((tool) => tool.kind === 'leftOut'),
    }
    this.#lists.set(checked, list)
    return list
  }

  #toolOf({ name, title, description, inputSchema, annotations }: Definition): RunnableTool {
    const { properties = {}, additionalProperties = false } = inputSchema
    return {
      ...{ title, description, toModelOutput },
      inputSchema: jsonSchema({ type: 'object', properties, ...inputSchema, additionalProperties } as object),
      // A wrong hint would have an effect repeated, so the server's word counts only if the author trusts it.
      readOnly: this.trustHints && annotations.readOnlyHint,
      execute: (input: unknown, context: ToolContext) => this.#call(name, input, context),
    }
  }

  async #call(name: string, input: unknown, context: ToolContext): Promise<unknown> {
    let hasLeft = false
    const call = async (session: McpSession): Promise<unknown> => {
      hasLeft = false
      const client = await session.readyToCall()
      hasLeft = true
      const options = { signal: context.abortSignal }
      const result = await client.callTool({ name, arguments: input as Record<string, unknown>, options })
      return withWholeError(result as McpResult)
    }
    try {
      return await this.#inSession(context, call, needsNewSession)
    } catch (error) {
      if (hasLeft && isGarbled(error))
        throw new TurnkeepError(OUTCOME_UNKNOWN, "Its server's answer could not be read.")
      if (hasLeft || error instanceof TurnkeepError) throw error
      // Without its cause, which may be a broken connection, and without its message, which may quote a header.
      throw new TurnkeepError('toolset_unreachable', 'It did not run: its server could not be reached.')
    }
  }

  /** A session that has failed is not used again. The work gets a second try, in a new one, if `mayRepeat`. */
  async #inSession<T>(
    context: ToolsetContext,
    work: (session: McpSession) => Promise<T>,
    mayRepeat: (error: unknown, isNew: boolean) => boolean,
  ): Promise<T> {
    const given = typeof this.headers === 'function' ? await this.headers(context) : this.headers
    const headers = Object.entries(given).filter((header): header is [string, string] => header[1] !== undefined)
    const key = digest(headers, 64)
    for (let isFirst = true; ; isFirst = false) {
      const known = this.#sessions.get(key)
      const session = known ?? new McpSession(this.#url, Object.fromEntries(headers))
      this.#sessions.set(key, session)
      try {
        return await session.use(work)
      } catch (error) {
        if (this.#sessions.peek(key) === session) this.#sessions.delete(key)
        if (!isFirst || !mayRepeat(error, !known)) throw error
      }
    }
  }
}
