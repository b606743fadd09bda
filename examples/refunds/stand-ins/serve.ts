import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'

export interface Served {
  url: string
  close(): void
}

/** Listens on a free port of the loopback address. */
export async function serve(
  handle: (request: IncomingMessage, response: ServerResponse) => Promise<unknown>,
): Promise<Served> {
  const server = createServer((request, response) => {
    handle(request, response).catch((error) =>
      (response.headersSent ? response : response.writeHead(400)).end(`${error}`),
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  // A test that imports local.ts has no way to close it, and must still be able to end.
  server.unref()
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  }
}
