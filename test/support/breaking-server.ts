import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'

/** How a server that has acted on a request fails to say so. */
export const breaks = {
  reset: (response) => response.socket.resetAndDestroy(),
  close: (response) => response.socket.end(),
  hang: () => undefined,
  garble: (response) => response.socket.end('nonsense\r\n\r\n'),
  cutBody: (response) => response.writeHead(200, { 'content-length': 99 }).write('{"ok":', () => response.destroy()),
  error: (response) => response.writeHead(502).end(),
  refuse: (response) => response.writeHead(422).end(),
  answer: (response) => response.end('{"ok":true}'),
}

/** Acts on each request, and then does what the first part of its path names. */
export async function startBreakingServer() {
  const acted = []
  const server = createServer(async (request, response) => {
    await text(request).catch(() => undefined)
    const [, how] = request.url.split(/[/?]/)
    acted.push(how)
    breaks[how](response)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const stop = () => {
    server.close()
    server.closeAllConnections()
  }
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, acted, stop }
}
