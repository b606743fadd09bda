// Two real MCP servers on loopback: the protocol's own `server-everything` at /everything, which speaks revision
// 2025-11-25, and one of revision 2026-07-28 at /modern. It prints its port.
import { randomUUID } from 'node:crypto'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import { createMcpHandler, Server } from '@modelcontextprotocol/server'
import { createServer as createEverything } from '@modelcontextprotocol/server-everything/dist/server/index.js'

const sessions = new Map()

async function everything(request, response) {
  let transport = sessions.get(request.headers['mcp-session-id'])
  if (!transport) {
    const onsessioninitialized = (id) => void sessions.set(id, transport)
    transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized })
    await createEverything().server.connect(transport)
  }
  await transport.handleRequest(request, response)
}

const withRegion = (type) => ({ type: 'object', properties: { region: { type, 'x-mcp-header': 'Region' } } })
const tools = [
  { name: 'query', inputSchema: withRegion('string') },
  { name: 'misdeclared', inputSchema: withRegion('number') },
  { name: 'tag', inputSchema: { type: 'object', properties: { tags: { type: 'array' } } } },
]

const handler = createMcpHandler(
  () => {
    const server = new Server({ name: 'modern', version: '1' }, { capabilities: { tools: {} } })
    server.setRequestHandler('tools/list', () => ({ tools }))
    server.setRequestHandler('tools/call', ({ params: { arguments: input } }, { http }) => {
      const refuse = (code, message) => Promise.reject(Object.assign(new Error(message), { code }))
      if (http.req.headers.get('mcp-param-region') !== input.region) return refuse(-32020, 'Header mismatch')
      if (input.region === 'mars') return refuse(-32602, 'There is no such region.')
      return { content: [{ type: 'text', text: 'Found.' }], structuredContent: { region: input.region } }
    })
    return server
  },
  { legacy: 'reject' },
)

async function modern(request, response) {
  const { method, headers } = request
  const answer = await handler.fetch(new Request('http://127.0.0.1/', { method, headers, body: await buffer(request) }))
  response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text())
}

const http = createServer((request, response) => (request.url === '/modern' ? modern : everything)(request, response))
http.listen(0, '127.0.0.1', () => console.log(http.address().port))
process.stdin.on('end', () => process.exit()).resume()
