import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Page } from 'playwright-core'
import { startConnector } from '../../support/connector'
import { startHost, startStorage } from '../../support/host'
import { startModelServer, type ModelAnswer } from '../../support/model-server'
import { waitFor } from '../../support/wait-for'
import { startBrowser } from './browser'

export type ConsoleStack = Awaited<ReturnType<typeof startConsoleStack>>

/** A real host with the agent in fixtures/console-agent.js, what it talks to, and a browser. */
export async function startConsoleStack(provider: 'memory' | 'blob', ownSettings = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'turnkeep-effects-'))
  const [storage, model, connector, browser] = await Promise.all([
    startStorage(provider),
    startModelServer(),
    startConnector(),
    startBrowser(),
  ])
  const start = (settings = {}) =>
    startHost({
      agent: join(__dirname, '../fixtures/console-agent.js'),
      settings: { ...storage.settings, ...model.settings, EFFECTS_FOLDER: folder, ...ownSettings, ...settings },
    })
  const lease = provider === 'blob' ? { TURN_LEASE_SECONDS: '4' } : {}

  const stack = {
    model,
    connector,
    browser,
    /** Answers for the requests about one message. `model.next` could go to a turn that an earlier test left running. */
    answer(userText: string, ...answers: (string | ModelAnswer)[]) {
      const { script } = model
      model.script = (request) => (request.userText === userText && answers.shift()) || script(request)
      return { allAsked: () => waitFor(() => answers.length === 0) }
    },
    host: await start(lease),
    /** On the same port, so that an open page finds it again. */
    async startHostAgain(settings = {}) {
      stack.host = await start({ ...lease, ...settings, PORT: new URL(stack.host.url).port })
    },
    open: (place = '', options?: Parameters<typeof browser.open>[1]) =>
      browser.open(`${stack.host.url}/api/console#/${place}`, options),
    /** Sends a message as a channel does. */
    async tell(conversationId: string, text: string, fields?: object) {
      const response = await stack.host.post('/api/messages', connector.activity(conversationId, text, fields))
      if (!response.ok) throw new Error(`The message was refused: ${await response.text()}`)
    },
    async threadOf(conversationId: string) {
      const response = await stack.host.get(`/api/threads?${new URLSearchParams({ conversationId })}`)
      return (await response.json()).threads[0]
    },
    threads: async () => (await (await stack.host.get('/api/threads?limit=200')).json()).threads,
    runsOf(what: string) {
      const path = join(folder, `${what}.ran`)
      return existsSync(path) ? readFileSync(path, 'utf8').split('\n').length - 1 : 0
    },
    letEnd: (what: string) => writeFileSync(join(folder, `${what}.end`), ''),
    async stop() {
      await Promise.all([browser.stop(), stack.host.kill()])
      await Promise.all([storage.stop(), model.stop(), connector.stop()])
      rmSync(folder, { recursive: true, force: true })
    },
  }
  return stack
}

/** Types into the chat and presses Enter, once it takes a message. */
export async function say(page: Page, text: string) {
  const box = page.getByRole('textbox', { name: 'Message' })
  await box.fill(text)
  await page.getByRole('button', { name: 'Send', exact: true, disabled: false }).waitFor()
  await box.press('Enter')
}

/** Has the page read everything again, as when its tab comes into view, until that has had its effect. */
export const refreshUntil = (page: Page, done: () => Promise<unknown>) =>
  waitFor(async () => {
    await page.evaluate(`document.dispatchEvent(new Event('visibilitychange'))`)
    return done()
  }, String(done))

/** One stack for a file's tests. Each test fails if a page threw, or broke the content security policy. */
export function useConsoleStack(start: () => Promise<ConsoleStack>) {
  let stack: ConsoleStack
  beforeAll(async () => void (stack = await start()))
  afterAll(() => stack?.stop())
  afterEach(async () => {
    await stack.browser.closePages()
    expect(stack.browser.faults.splice(0)).toEqual([])
  })
}
