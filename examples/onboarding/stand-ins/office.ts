// A directory that honours idempotency keys, and a supplier that ignores them, so a repeated order is a second laptop.
import { once } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { json } from 'node:stream/consumers'

export async function startOffice(print: (line: string) => void = () => {}) {
  const accountsByKey = new Map<unknown, string>()
  let count = 0

  function change(line: string): void {
    office.changes.push(line)
    print(`office> ${line}`)
  }

  async function answer(request: IncomingMessage): Promise<[status: number, id?: string]> {
    const [, kind, id = ''] = request.url!.split('/')
    if (request.method === 'DELETE') {
      if (!office.held.delete(id)) return [404]
      change(`${kind === 'accounts' ? 'deleted' : 'cancelled'} ${id}`)
      return [200, id]
    }
    const { name, laptop } = (await json(request)) as { name?: string; laptop?: string }
    const key = request.headers['idempotency-key']
    if (kind === 'accounts' && accountsByKey.has(key)) return [200, accountsByKey.get(key)]
    const made = `${kind === 'accounts' ? 'A' : 'O'}-${++count}`
    office.held.add(made)
    if (kind === 'accounts') accountsByKey.set(key, made)
    change(kind === 'accounts' ? `created ${made} for ${name}` : `ordered ${made}, a ${laptop}-inch laptop`)
    await office.beforeAnswer(made)
    return [201, made]
  }

  const server = createServer((request, response) => {
    answer(request).then(
      ([status, id]) => response.writeHead(status).end(JSON.stringify({ id })),
      (error) => response.writeHead(400).end(`${error}`),
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const office = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** The accounts and orders that exist now. */
    held: new Set<string>(),
    changes: [] as string[],
    /** Runs once something has been made, and before its caller hears so. */
    beforeAnswer: (_id: string): unknown => undefined,
    reset(): void {
      accountsByKey.clear()
      office.held.clear()
      office.changes.length = count = 0
    },
    close: () => server.close().closeAllConnections(),
  }
  return office
}
