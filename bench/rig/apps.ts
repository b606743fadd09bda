// The contenders as real processes.
import { on } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { runCommand, startHost } from '../../test/support/host'
import { openBareStore } from '../apps/bare-store.cjs'
import { QUESTION, type Chat, type Stack } from './stack'

const root = join(__dirname, '..', '..')

const deployment = (agent: string) => join(process.env.BENCH_BUILDS, agent)

/** Makes the deployment folders that this run's measures share. */
export async function buildAgents() {
  const folder = (process.env.BENCH_BUILDS = mkdtempSync(join(tmpdir(), 'bench-builds-')))
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }))
  for (const agent of ['agent', 'full-agent']) {
    const args = ['build', `bench/apps/${agent}.ts`, '--out', deployment(agent)]
    const { code, stderr } = await runCommand(args, { cwd: root })
    if (code !== 0) throw new Error(stderr)
  }
}

/** Each gives the entry point of a Functions app. */
export const apps = {
  turnkeep: () => join(deployment('agent'), 'app', 'main.mjs'),
  fullTurnkeep: () => join(deployment('full-agent'), 'app', 'main.mjs'),
  async sdkBot(stack: Stack) {
    await openBareStore(stack.directSettings, 'bot').create()
    return join(root, 'bench', 'apps', 'sdk-bot.mjs')
  },
  streamingSdkBot: (stack: Stack) => apps.sdkBot(stack),
  dbos: () => join(root, 'bench', 'peers', 'dbos.mjs'),
  langGraph: () => join(root, 'bench', 'peers', 'langgraph.mjs'),
}

export type AppName = keyof typeof apps
export type App = Awaited<ReturnType<typeof startApp>>

export async function startApp(stack: Stack, name: AppName, settings: Record<string, string> = {}) {
  const NODE_OPTIONS = `--require ${JSON.stringify(join(__dirname, 'report-processor-time.cjs'))} ${settings.NODE_OPTIONS ?? ''}`
  const STREAMS = name === 'streamingSdkBot' ? 'true' : undefined
  const host = await startHost({
    agent: await apps[name](stack),
    settings: { ...stack.settings, ...settings, NODE_OPTIONS, STREAMS },
  })
  // A peer makes its tables as it starts, which two cannot do at once.
  if (stack.provider === 'postgres') await host.get('/api/health')
  return {
    host,
    async processorMs(): Promise<number> {
      const lines = on(host.child.stdout, 'data')
      host.child.kill('SIGUSR2')
      for await (const [text] of lines) {
        const [, ms] = /^Processor time: (\S+) ms$/m.exec(text) ?? []
        if (ms) return Number(ms)
      }
    },
    /** Gives the milliseconds until the reply reached the connector, once the request has been answered too. */
    async say(chat: Chat, text = QUESTION, fields = {}) {
      const startedAt = performance.now()
      const activity = chat.message(text, fields)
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
  names: AppName[],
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
