import { relative } from 'node:path'
import { describeError } from '../../errors'
import type { Settings } from '../../functions/settings'
import { log } from '../../functions/telemetry/log'
import { isSampleAgent } from '../project/agent-module'
import { packageFile } from '../project/package-files'
import type { LocalHost } from './local-host'

/** The console's address comes first: it is where a newcomer should go. */
export function printAddresses(
  { url, agent }: LocalHost,
  modulePath: string,
  settings: Settings,
  storageNote?: string,
): void {
  const note = settings.storageProvider === 'memory' ? 'lost when this process ends' : storageNote
  const rows = {
    Console: `${url}/api/console`,
    Bot: `${url}/api/messages`,
    API: `${url}/api/v1/responses`,
    Agent: isSampleAgent(modulePath) ? 'the sample help desk' : relative('', modulePath),
    Storage: note ? `${settings.storageProvider}, ${note}` : settings.storageProvider,
    Model: agent?.model || agent?.onMessage || agent?.hosted ? "the agent's own" : describeModel(settings),
  }
  const lines = Object.entries(rows).map(([label, value]) => `${label.padEnd(9)}${value}`)
  // In a clone, npx would first build the whole package.
  const chat = process.cwd() === packageFile() ? 'npm run chat' : 'npx turnkeep chat'
  console.log(`${lines.join('\n')}\n\nReady. Open the console, or run "${chat}" in another terminal. Ctrl-C stops.`)
}

const describeModel = ({ modelBaseUrl, modelName }: Settings): string =>
  modelBaseUrl
    ? `${modelName} at ${new URL(modelBaseUrl).origin}`
    : 'a script; set MODEL_BASE_URL and MODEL_NAME for a real one'

/** Resolves on the first request to stop. Later ones are ignored, because npm passes Ctrl-C on a second time. */
export function untilInterrupted(): Promise<void> {
  // The platform's worker also outlives a stray rejection in an agent's code.
  process.on('unhandledRejection', (error) => log('error', 'promise.unhandled', describeError(error)))
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve())
    // npm passes a signal only to the shell that it put in between, which would leave this process running.
    if (['start', 'npx'].includes(process.env.npm_lifecycle_event ?? '')) {
      const shell = process.ppid
      setInterval(() => process.ppid !== shell && resolve(), 250).unref()
    }
  })
}
