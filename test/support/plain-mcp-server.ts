import { startJsonServer } from './json-server'

/**
 * An MCP server of revision 2025-11-25 that is written by hand, since the SDK would not send what is malformed. A result
 * or a list that is a string is sent as it stands.
 */
export async function startPlainMcpServer(tools, result = {}, { stream = false } = {}) {
  const calls = []
  const { url, stop } = await startJsonServer(async ({ id, method, params }, _request, response) => {
    if (id === undefined) return void response.writeHead(202).end()
    if (method === 'tools/call') calls.push(params)
    const serverInfo = { name: 'plain', version: '1' }
    const answer = {
      initialize: { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo },
      'tools/list': `{"tools":${typeof tools === 'string' ? tools : JSON.stringify(tools)},"nextCursor":null}`,
      'tools/call': result,
    }[method]
    const outcome = answer
      ? `"result":${typeof answer === 'string' ? answer : JSON.stringify(answer)}`
      : '"error":{"code":-32601,"message":"Method not found"}'
    const body = `{"jsonrpc":"2.0","id":${id},${outcome}}`
    response.writeHead(200, { 'content-type': stream ? 'text/event-stream' : 'application/json' })
    response.end(stream ? `id: 0\ndata: \n\ndata: ${body}\n\n` : body)
  })
  return { url, stop, calls }
}
