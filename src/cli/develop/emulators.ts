import { spawn } from 'node:child_process'
import { createRequire } from 'node:module'
import { join, resolve } from 'node:path'
import { TurnkeepError } from '../../errors'
import { developmentStorage, type Settings } from '../../functions/settings'
import { dataFolder, isSet } from '../project/dev-session'
import { isListening, loopback } from '../project/ports'

export interface Emulator {
  /** The settings that reach it. */
  settings: Record<string, string>
  /** Rejects if it ends before it is told to. */
  crashed: Promise<never>
  stop(): Promise<void>
}

// Azurite's one account and key are fixed, and printed in its documentation.
const account = 'devstoreaccount1'
const accountKey = 'Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=='
const stopTimeoutMs = 15_000

/** Starts Azurite when no account is set, on free ports, or when the one that is set is a loopback Azurite that is not running. */
export async function startAzuriteIfNeeded({
  storageAccount: { connectionString },
}: Settings): Promise<Emulator | undefined> {
  if (!connectionString) return undefined
  const named = isSet('AzureWebJobsStorage')
  const portOf = (service: string): number | undefined =>
    loopbackPort(new RegExp(`${service}Endpoint=([^;]+/${account})`).exec(connectionString)?.[1])
  const [blob, queue] = !named
    ? [0, 0]
    : connectionString === developmentStorage
      ? [10000, 10001]
      : [portOf('Blob'), portOf('Queue')]
  if (blob === undefined || queue === undefined || (named && (await isListening(blob)))) return undefined

  const ports = Object.entries({ blob, queue, table: 0 })
  const args = ['--silent', '--disableTelemetry', '--skipApiVersionCheck', '--location', resolve(dataFolder, 'azurite')]
  args.push(...ports.flatMap(([service, port]) => [`--${service}Host`, loopback, `--${service}Port`, String(port)]))
  const ready =
    /Blob service is successfully listening at (\S+).*Queue service is successfully listening at (\S+).*Table service is successfully/s
  return launch('azurite', 'dist/src/azurite.js', args, ready, ([, blobUrl, queueUrl]) => ({
    AzureWebJobsStorage:
      `DefaultEndpointsProtocol=http;AccountName=${account};AccountKey=${accountKey};` +
      `BlobEndpoint=${blobUrl}/${account};QueueEndpoint=${queueUrl}/${account};`,
  }))
}

/** Starts a Cosmos emulator when no endpoint is set, or when the one that is set is on loopback and not running. */
export async function startCosmosIfNeeded(): Promise<Emulator | undefined> {
  const port = isSet('COSMOS_ENDPOINT') ? loopbackPort(process.env.COSMOS_ENDPOINT) : 0
  if (port === undefined || (port > 0 && (await isListening(port)))) return undefined
  const args = ['--no-ssl', '--host', loopback, '--port', String(port)]
  return launch('@vercel/cosmosdb-server', 'lib/cli.js', args, /connections at (\S+)\n/, ([, address]) => ({
    COSMOS_ENDPOINT: `http://${address}`,
    // This emulator takes any key.
    COSMOS_KEY: Buffer.from('emulator').toString('base64'),
  }))
}

function loopbackPort(address = ''): number | undefined {
  const url = URL.parse(address)
  const local = url?.protocol === 'http:' && [loopback, 'localhost'].includes(url.hostname) && url.port
  return local ? Number(url.port) : undefined
}

async function launch(
  name: string,
  script: string,
  args: string[],
  ready: RegExp,
  settingsFrom: (announcement: RegExpExecArray) => Record<string, string>,
): Promise<Emulator> {
  const lifeline = join(__dirname, 'emulator-lifeline.js')
  // In a process group of its own, so that Ctrl-C reaches the host first and the emulator outlasts its last write.
  const child = spawn(process.execPath, ['--require', lifeline, findScript(name, script), ...args], {
    detached: true,
    windowsHide: true,
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  })
  let output = ''
  const announced = new Promise<RegExpExecArray>((resolve) => {
    const read = (text: string): void => {
      output = (output + text).slice(-8000)
      const announcement = ready.exec(output)
      if (announcement) resolve(announcement)
    }
    for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', read)
  })
  const ended = new Promise((resolve) => child.once('exit', resolve).once('error', resolve))
  const crashed = ended.then(() => {
    const lastWords = output.trim().split('\n').at(-1)
    const cause = child.signalCode ?? lastWords
    throw new TurnkeepError('emulator_stopped', `The emulator ${name} stopped: ${cause}`)
  })

  const settings = settingsFrom(await Promise.race([announced, crashed]))
  const stop = async (): Promise<void> => {
    if (child.connected) child.disconnect()
    const overdue = setTimeout(() => child.kill('SIGKILL'), stopTimeoutMs)
    await ended
    clearTimeout(overdue)
  }
  return { settings, crashed, stop }
}

/** Emulators are no dependency of the package: they come from the user's project, or from a checkout of Turnkeep. */
function findScript(name: string, script: string): string {
  try {
    return createRequire(__filename).resolve(`${name}/${script}`, { paths: [process.cwd(), __dirname] })
  } catch {
    const message = `The emulator ${name} is not installed. Run "npm install --save-dev ${name}", or set STORAGE_PROVIDER=memory.`
    throw new TurnkeepError('emulator_missing', message)
  }
}
