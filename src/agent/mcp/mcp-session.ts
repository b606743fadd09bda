// One session with an MCP server.
import { createMCPClient, type MCPClient } from '@ai-sdk/mcp'

const CONNECT_MS = 30_000

/** The tools are listed for each turn, so the stream of notifications would only hold a socket open for each user. */
const withoutNotifications: typeof fetch = (url, init) =>
  init?.method === 'GET' ? Promise.resolve(new Response(null, { status: 405 })) : fetch(url, init)

export class McpSession {
  readonly connected: Promise<MCPClient>
  #users = 0
  #retired = false

  constructor(url: string, headers: Record<string, string>) {
    this.connected = createMCPClient({
      clientName: 'turnkeep',
      transport: { type: 'http', url, headers, fetch: withoutNotifications },
      initializationOptions: { timeout: CONNECT_MS },
    })
  }

  async use<T>(work: (connected: Promise<MCPClient>) => Promise<T>): Promise<T> {
    this.#users++
    try {
      return await work(this.connected)
    } finally {
      this.#users--
      if (this.#retired) this.retire()
    }
  }

  /** Closes it once nobody uses it: closing under a call would make that call unknown. */
  retire(): void {
    this.#retired = true
    if (this.#users === 0) this.connected.then((client) => client.close()).catch(() => undefined)
  }
}
