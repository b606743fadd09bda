// An MCP server's tools as tools of ours, over one session for each set of headers.
import { MCPClientError, type ListToolsResult, type MCPClient } from '@ai-sdk/mcp'
import { LRUCache } from 'lru-cache'
import { errorCode, TurnkeepError } from '../../errors'
import { digest } from '../../record/names'
import type { RunnableTool, ToolContext, ToolsetContext } from '../agent'
import { OUTCOME_UNKNOWN } from '../tools/outcome'
import { McpSession } from './mcp-session'

/** Headers, or a function of the tool's context that gives them. One whose value is undefined is not sent. */
export type McpHeaders =
  | Record<string, string | undefined>
  | ((context: ToolsetContext) => Record<string, string | undefined> | PromiseLike<Record<string, string | undefined>>)

const MAX_SESSIONS = 200
const MAX_PAGES = 100
const LIST_MS = 30_000

/** The protocol says 404. Servers built on the SDK's examples say 400. Neither has acted on the request. */
function sessionIsGone(error: unknown): boolean {
  if (!MCPClientError.isInstance(error)) return false
  return error.statusCode === 404 || (error.statusCode === 400 && /session|not initialized/i.test(error.message))
}

/** The client parses only an answer that says 2xx, so the server has taken the call. */
const isGarbled = (error: unknown): boolean => /(Syntax|Zod)Error$/.test(errorCode(error))

/** A server need not repeat its structured result as text, and the model gets only `content`. */
function withText(result: Awaited<ReturnType<MCPClient['callTool']>>): unknown {
  const { content, structuredContent } = result as { content?: unknown[]; structuredContent?: unknown }
  if (content?.length || structuredContent === undefined) return result
  return { ...result, content: [{ type: 'text', text: JSON.stringify(structuredContent) }] }
}

async function definitionsOf(client: MCPClient): Promise<ListToolsResult> {
  const options = { signal: AbortSignal.timeout(LIST_MS) }
  const tools: ListToolsResult['tools'] = []
  let cursor: string | undefined
  for (let page = 0; page === 0 || (cursor && page < MAX_PAGES); page++) {
    const listed = await client.listTools({ params: cursor ? { cursor } : undefined, options })
    tools.push(...listed.tools)
    cursor = listed.nextCursor
  }
  return { tools }
}

export class McpServer {
  readonly #sessions = new LRUCache<string, McpSession>({ max: MAX_SESSIONS, dispose: (session) => session.retire() })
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

  async list(context: ToolsetContext): Promise<Map<string, RunnableTool>> {
    const list = async (connected: Promise<MCPClient>): Promise<Map<string, RunnableTool>> => {
      const client = await connected
      const definitions = await definitionsOf(client)
      const tools = Object.entries(client.toolsFromDefinitions(definitions))
      // A wrong hint would have an effect repeated, so the server's word counts only if the author trusts it.
      const reads = definitions.tools.filter(({ annotations }) => this.trustHints && annotations?.readOnlyHint === true)
      return new Map(
        tools.map(([name, { description, title, inputSchema, toModelOutput }]) => {
          const execute = (input: unknown, context: ToolContext): Promise<unknown> => this.#call(name, input, context)
          const readOnly = reads.some((read) => read.name === name)
          return [name, { description, title, inputSchema, toModelOutput, readOnly, execute } as RunnableTool]
        }),
      )
    }
    // Listing is harmless to repeat, whatever went wrong with a session that had been idle.
    return this.#inSession(context, list, (_error, isNew) => !isNew)
  }

  async #call(name: string, input: unknown, context: ToolContext): Promise<unknown> {
    let hasLeft = false
    const call = async (connected: Promise<MCPClient>): Promise<unknown> => {
      hasLeft = false
      const client = await connected
      hasLeft = true
      const options = { signal: context.abortSignal }
      return withText(await client.callTool({ name, arguments: input as Record<string, unknown>, options }))
    }
    try {
      return await this.#inSession(context, call, sessionIsGone)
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
    work: (connected: Promise<MCPClient>) => Promise<T>,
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
