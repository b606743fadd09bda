// One session with an MCP server, and the list of tools that the server gave it.
import { createMCPClient, type MCPClient } from '@ai-sdk/mcp'
import type { Freshness } from '../agent'
import { checkTool, type CheckedTool } from './definitions'
import { mcpFetch } from './wire'

const CONNECT_MS = 30_000
const LIST_MS = 30_000
const MAX_PAGES = 100
/** From this revision on, a call repeats the arguments that are marked `x-mcp-header` as headers. */
const FIRST_WITH_HEADERS = '2026-07-28'

interface Listing {
  tools: Promise<CheckedTool[]>
  at: number
  isPending: boolean
}

export class McpSession {
  readonly #connected: Promise<MCPClient>
  #listing: Listing | undefined
  /** What the pages of the latest listing have held. */
  #checked: CheckedTool[] = []
  #users = 0
  #retired = false

  constructor(url: string, headers: Record<string, string>) {
    this.#connected = createMCPClient({
      clientName: 'turnkeep',
      transport: { type: 'http', url, headers, fetch: mcpFetch((page) => this.#sift(page)) },
      initializationOptions: { timeout: CONNECT_MS },
    })
  }

  /** The list that was last asked for, unless that is too old. Turns that ask at the same time share one request. */
  tools({ now, maxAgeMs }: Freshness = { now: -Infinity, maxAgeMs: 0 }): Promise<CheckedTool[]> {
    const known = this.#listing
    if (known && (known.isPending || Math.abs(now - known.at) < maxAgeMs)) return known.tools
    const tools = this.#list().finally(() => void (listing.isPending = false))
    const listing: Listing = { tools, at: now, isPending: true }
    this.#listing = listing
    return tools
  }

  /** The client learns which arguments are headers only from a list. */
  async readyToCall(): Promise<MCPClient> {
    const client = await this.#connected
    if (client.initializeResult.protocolVersion >= FIRST_WITH_HEADERS) await (this.#listing?.tools ?? this.tools())
    return client
  }

  #sift(page: unknown[]): unknown[] {
    const names = new Set(this.#checked.flatMap(({ kind, name }) => (kind === 'usable' ? name : [])))
    return page.map(checkTool).flatMap((tool) => {
      const isSecond = names.has(tool.name)
      const why = 'An earlier tool in the list has the same name.'
      this.#checked.push(isSecond ? { kind: 'leftOut', name: tool.name, why } : tool)
      if (isSecond || tool.kind === 'leftOut') return []
      names.add(tool.name)
      return tool.definition
    })
  }

  async #list(): Promise<CheckedTool[]> {
    const client = await this.#connected
    const options = { signal: AbortSignal.timeout(LIST_MS) }
    const taken = new Set<string>()
    this.#checked = []
    let cursor: string | undefined
    for (let page = 0; page === 0 || (cursor && page < MAX_PAGES); page++) {
      const listed = await client.listTools({ params: cursor ? { cursor } : undefined, options })
      for (const { name } of listed.tools) taken.add(name)
      cursor = listed.nextCursor
    }
    // The protocol has the client drop such a tool, and it drops no other.
    const why = 'It uses "x-mcp-header" in a way that the protocol forbids.'
    return this.#checked.map((tool) =>
      tool.kind === 'usable' && !taken.has(tool.name) ? { kind: 'leftOut', name: tool.name, why } : tool,
    )
  }

  async use<T>(work: (session: McpSession) => Promise<T>): Promise<T> {
    this.#users++
    try {
      return await work(this)
    } finally {
      this.#users--
      if (this.#retired) this.retire()
    }
  }

  /** Closes it once nobody uses it: closing under a call would make that call unknown. */
  retire(): void {
    this.#retired = true
    if (this.#users === 0) this.#connected.then((client) => client.close()).catch(() => undefined)
  }
}
