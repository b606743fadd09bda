import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'

/**
 * The real MCP server package on loopback, with sessions. `tools` has each tool's settings and its `run`, which also
 * gets the HTTP response, to break it. Tools that are changed through `setTools` change in open sessions too.
 */
export async function startMcpServer(tools, { json = false } = {}) {
  const sessions = new Map()
  let lastResponse
  const register = (server) =>
    Object.entries(tools).map(([name, { run = () => 'ok', ...settings }]) =>
      server.registerTool(name, { inputSchema: {}, ...settings }, async (input, { requestInfo, sessionId }) => {
        mock.calls.push({ name, input, sessionId, authorization: requestInfo.headers.authorization })
        const result = await run(input, lastResponse)
        return typeof result === 'string' ? { content: [{ type: 'text', text: result }] } : result
      }),
    )
  async function openSession() {
    const server = new McpServer({ name: 'test', version: '1' })
    const registered = register(server)
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      enableJsonResponse: json,
      onsessioninitialized: (id) => void sessions.set(id, { server, transport, registered }),
    })
    await server.connect(transport)
    return transport
  }

  const http = createServer(async (request, response) => {
    const body = JSON.parse((await text(request).catch(() => '')) || 'null')
    mock.requests.push(body?.method ?? request.method)
    if (mock.intercept(body?.method, response, body?.id)) return
    const id = request.headers['mcp-session-id']
    const transport = id ? sessions.get(id)?.transport : await openSession()
    if (!transport) return void response.writeHead(404).end('Session not found')
    lastResponse = response
    await transport.handleRequest(request, response, body ?? undefined)
  })
  await once(http.listen(0, '127.0.0.1'), 'listening')
  const { port } = http.address() as AddressInfo
  const mock = {
    url: `http://127.0.0.1:${port}/mcp`,
    calls: [],
    requests: [],
    /** Returns true to keep a request from the server. */
    intercept: (_method, _response, _id) => false,
    forgetSessions: () => sessions.clear(),
    setTools(next) {
      tools = next
      for (const session of sessions.values()) {
        for (const tool of session.registered) tool.remove()
        session.registered = register(session.server)
      }
    },
    stop() {
      sessions.clear()
      http.close()
      http.closeAllConnections()
    },
    restart: () => once(http.listen(port, '127.0.0.1'), 'listening'),
  }
  return mock
}
