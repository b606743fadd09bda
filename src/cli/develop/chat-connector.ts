import { randomUUID } from 'node:crypto'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { listen, loopback } from '../project/ports'
import { replySchema, type Reply } from './chat-render'

/** Plays the channel's part, so that replies arrive whenever the agent has them. Gives the `serviceUrl`. */
export async function startChatConnector(onReply: (reply: Reply) => void): Promise<string> {
  // Only the host is told the path, so no website can write to the terminal.
  const base = `/${randomUUID()}/`
  const server = createServer((request, response) => {
    if (!request.url?.startsWith(base) || !request.url.includes('/activities'))
      return void response.writeHead(404).end()
    if (request.method === 'DELETE') return void response.end()
    json(request)
      .then((body) => {
        onReply(replySchema.parse(body))
        response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ id: randomUUID() }))
      })
      .catch(() => response.writeHead(400).end())
  })
  return `http://${loopback}:${await listen(server, 0)}${base}`
}
