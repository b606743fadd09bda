// A real PostgreSQL for the peers: in a temporary folder, on loopback, behind a proxy that delays and counts.
import { execFile, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { connect, createServer, type AddressInfo, type Server } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { waitFor } from '../../test/support/wait-for'

const DEBIAN = '/usr/lib/postgresql'

/** The folder of the server's programs: `POSTGRES_BIN`, or else one on the PATH, or else Debian's. */
export function findPostgres(): string | undefined {
  const { POSTGRES_BIN, PATH = '' } = process.env
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : []
  const folders = POSTGRES_BIN ? [POSTGRES_BIN] : [...PATH.split(delimiter), ...debian]
  return folders.find((folder) => existsSync(join(folder, 'initdb')))
}

/** PostgreSQL refuses to run as root. */
function serverUser(): { uid?: number; gid?: number } {
  const idOf = (flag: string) => Number(execFileSync('id', [flag, 'nobody']))
  return process.getuid?.() === 0 ? { uid: idOf('-u'), gid: idOf('-g') } : {}
}

async function listen(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return (server.address() as AddressInfo).port
}

async function startServer() {
  const [bin, user] = [findPostgres(), serverUser()]
  const folder = mkdtempSync(join(tmpdir(), 'postgres-'))
  if (user.uid) chownSync(folder, user.uid, user.gid)
  const options = { ...user, cwd: folder, env: {} }
  const setUp = ['-D', folder, '--username=bench', '--auth=trust', '--encoding=UTF8', '--no-sync']
  await promisify(execFile)(join(bin, 'initdb'), setUp, options)

  const probe = createServer()
  const port = await listen(probe)
  await once(probe.close(), 'close')
  const server = spawn(join(bin, 'postgres'), ['-D', folder, '-h', '127.0.0.1', '-p', `${port}`, '-k', ''], options)
  const exited = once(server, 'exit')
  let log = ''
  server.stderr.on('data', (text) => (log += text))
  await waitFor(() => {
    if (server.exitCode !== null) throw new Error(`PostgreSQL did not start:\n${log}`)
    return log.includes('ready to accept connections')
  }, 'PostgreSQL')
  async function stop() {
    server.kill('SIGQUIT')
    await exited
    rmSync(folder, { recursive: true, force: true })
  }
  return { port, stop }
}

export async function startPostgres() {
  const server = await startServer()
  const storage = { latencyMs: 0, counts: { bytesUp: 0 }, reset: () => void (storage.counts.bytesUp = 0) }
  const proxy = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: '127.0.0.1', port: server.port, noDelay: true })
    client.on('data', (bytes) => {
      storage.counts.bytesUp += bytes.length
      if (storage.latencyMs > 0) setTimeout(() => upstream.write(bytes), storage.latencyMs)
      else upstream.write(bytes)
    })
    client.on('close', () => upstream.destroy()).on('error', () => undefined)
    upstream.on('error', () => client.destroy()).pipe(client)
  })
  return {
    storage,
    settings: { POSTGRES_URL: `postgresql://bench@127.0.0.1:${await listen(proxy)}/postgres` },
    stop: () => (proxy.close(), server.stop()),
  }
}
