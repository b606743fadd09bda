// The contenders as real processes.
import { join } from 'node:path'
import { runCommand, startHost, waitFor } from '../../test/support/host'
import { openBareStore } from '../apps/bare-store.cjs'
import { QUESTION, type Chat, type Stack } from './stack'

const root = join(__dirname, '..', '..')
let built: Promise<string> | undefined

async function build() {
  const out = join(root, '.cache', 'bench-deploy')
  const { code, stderr } = await runCommand(['build', 'bench/apps/agent.ts', '--out', out], { cwd: root })
  if (code !== 0) throw new Error(stderr)
  return join(out, 'app', 'main.mjs')
}

/** Each gives the entry point of a Functions app. */
export const apps = {
  turnkeep: () => (built ??= build()),
  async sdkBot(stack: Stack) {
    await openBareStore(stack.directSettings, 'bot').create()
    return join(root, 'bench', 'apps', 'sdk-bot.mjs')
  },
  streamingSdkBot: (stack: Stack) => apps.sdkBot(stack),
}

export type App = Awaited<ReturnType<typeof startApp>>

async function startApp(stack: Stack, name: keyof typeof apps, settings: Record<string, string> = {}) {
  const NODE_OPTIONS = `--require ${JSON.stringify(join(__dirname, 'report-processor-time.cjs'))} ${settings.NODE_OPTIONS ?? ''}`
  const STREAMS = name === 'streamingSdkBot' ? 'true' : undefined
  const host = await startHost({
    agent: await apps[name](stack),
    settings: { ...stack.settings, ...settings, NODE_OPTIONS, STREAMS },
  })
  return {
    host,
    async processorMs(): Promise<number> {
      const reports = host.events('processor').length
      host.child.kill('SIGUSR2')
      return (await waitFor(() => host.events('processor')[reports])).ms
    },
    /** Gives the milliseconds until the reply reached the connector, once the request has been answered too. */
    async say(chat: Chat, text = QUESTION) {
      const startedAt = performance.now()
      const activity = chat.message(text)
      const post = async (attempts = 5) => {
        const response = await host.post('/api/messages', activity)
        const body = await response.text()
        // Azurite can stand still for seconds once it holds many items. A channel would deliver again too.
        if (response.status === 503 && attempts > 1) return post(attempts - 1)
        if (!response.ok) throw new Error(`${name} answered ${response.status}: ${body}\n${host.logs().slice(-2000)}`)
      }
      const [ms] = await Promise.all([chat.nextReply().then(() => performance.now() - startedAt), post()])
      return ms
    },
  }
}

/** Runs the work with each of these apps under a local host of its own. */
export async function withApps<T>(
  stack: Stack,
  names: (keyof typeof apps)[],
  work: (...started: App[]) => Promise<T>,
  settings = {},
) {
  const started: App[] = []
  try {
    for (const name of names) started.push(await startApp(stack, name, settings))
    return await work(...started)
  } finally {
    await Promise.all(started.map(({ host }) => host.kill()))
  }
}
