// The demo's real processes: a storage emulator, and hosts.
import { spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

// Azurite's one key is fixed, and printed in its documentation.
const KEY = 'Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=='

export class Processes {
  /** All that they have printed. */
  output = ''
  readonly #children: ChildProcess[] = []
  // An empty folder and a bare environment keep your own settings, and so your own storage, out of the demo.
  readonly #folder = mkdtempSync(join(tmpdir(), 'turnkeep-demo-'))

  constructor(private readonly signal: AbortSignal) {}

  /** Gives its connection string. */
  async startStorage(): Promise<string> {
    const args = ['--inMemoryPersistence', '--silent', '--disableTelemetry', '--skipApiVersionCheck']
    for (const service of ['blob', 'queue', 'table']) args.push(`--${service}Host=127.0.0.1`, `--${service}Port=0`)
    const ready = /Blob service is successfully listening at (\S+).*Queue service is successfully listening at (\S+)\s/s
    const [, blob, queue] = await this.#start([require.resolve('azurite/dist/src/azurite.js'), ...args], {}, ready)
    return (
      `DefaultEndpointsProtocol=http;AccountName=devstoreaccount1;AccountKey=${KEY};` +
      `BlobEndpoint=${blob}/devstoreaccount1;QueueEndpoint=${queue}/devstoreaccount1;`
    )
  }

  async startHost(settings: Record<string, string>): Promise<{ url: string; kill(): Promise<void> }> {
    const args = [join(__dirname, '../../../dist/cli/main.js'), 'host', join(__dirname, '../local.ts')]
    const starting = this.#start(args, { ...settings, PORT: '0' }, /(http:\S+)\/api\/messages/)
    const child = this.#children.at(-1)!
    return { url: (await starting)[1]!, kill: () => kill(child) }
  }

  async stop(): Promise<void> {
    await Promise.all(this.#children.map(kill))
    rmSync(this.#folder, { recursive: true, force: true })
  }

  #start(args: string[], env: Record<string, string>, ready: RegExp): Promise<RegExpExecArray> {
    const child = spawn(process.execPath, args, { cwd: this.#folder, env, signal: this.signal, killSignal: 'SIGKILL' })
    this.#children.push(child)
    return new Promise((resolve, reject) => {
      let printed = ''
      const read = (text: string) => {
        this.output += text
        const found = ready.exec((printed += text))
        if (found) resolve(found)
      }
      for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', read)
      child.on('error', reject).on('exit', () => reject(new Error(`${args[0]} ended before it was ready.`)))
    })
  }
}

async function kill(child: ChildProcess): Promise<void> {
  if (child.kill('SIGKILL')) await once(child, 'exit')
}
