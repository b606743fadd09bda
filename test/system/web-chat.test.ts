// The example page, served by its own script, in Chromium.
import { spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { startStack, use, type ApiHost, type Stack } from '../support/api-stack'
import { button, see, startBrowser } from './support/browser'

const LONG = `${'and so on '.repeat(25)}to the end.`
const settings = { TURN_LEASE_SECONDS: '3' }

let stack: Stack
let host: ApiHost
let site: ChildProcess
let siteUrl: string
let browser: Awaited<ReturnType<typeof startBrowser>>

beforeAll(async () => {
  ;[stack, browser] = await Promise.all([startStack('blob', 'clients-agent.js'), startBrowser()])
  host = await stack.startHost(settings)
  site = spawn(process.execPath, [join(__dirname, '../../examples/web-chat/serve.mjs')], {
    env: { AGENT_URL: host.url, PORT: '0' },
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  siteUrl = String(await once(site.stdout, 'data')).trim()
})
afterAll(async () => {
  site?.kill()
  await Promise.all([browser.stop(), stack.stop()])
})
afterEach(() => expect(browser.faults).toEqual([]))

async function say(page, text: string) {
  await button(page, 'Send').click({ trial: true })
  await page.getByLabel('Message').fill(text)
  await button(page, 'Send').click()
}

/** A call, and then an answer that goes on for as long as the test lets it. */
function scriptAnswer(label: string) {
  let slow = true
  stack.script(label, ({ last }) =>
    last.role === 'tool'
      ? { text: LONG, chunkDelayMs: slow ? 120 : 0 }
      : { toolCalls: [{ name: 'act', input: { label } }] },
  )
  return () => (slow = false)
}

async function expectAnsweredOnce(page, label: string) {
  await see(page, 'to the end.')
  await button(page, 'Regenerate').waitFor()
  expect(await page.locator('article p').allTextContents()).toEqual([label, LONG])
  expect([await page.locator('.call').count(), await page.getByRole('alert').count(), stack.count(label)]).toEqual([
    1, 0, 1,
  ])
}

test('a reload in the middle of an answer rejoins it', async () => {
  const page = await browser.open(siteUrl)
  scriptAnswer('Reloaded')
  await say(page, 'Reloaded')
  await see(page, 'and so on')
  await page.reload()
  await see(page, 'Answering…')
  await expectAnsweredOnce(page, 'Reloaded')
})

test('the host is killed in the middle of an answer, and the page gets it from the next', async () => {
  const page = await browser.open(siteUrl)
  const hurry = scriptAnswer('Killed')
  await say(page, 'Killed')
  await see(page, 'and so on')
  await host.kill()
  await see(page, 'Connecting…')
  hurry()
  host = await stack.startHost({ ...settings, PORT: new URL(host.url).port })
  await expectAnsweredOnce(page, 'Killed')
})

test('a call is approved, is asked for again on Regenerate, and an answer is stopped', async () => {
  const page = await browser.open(siteUrl)
  stack.script('Cite the policy', () => 'You have thirty days [1], as the handbook says [2].')
  await say(page, 'Cite the policy')
  await see(page, '[1] Returns')
  await say(page, use('guarded', { label: 'clicked' }))
  await button(page, 'Approve').click()
  await see(page, 'is now completed')
  await button(page, 'Regenerate').click()
  await see(page, 'may already have taken effect')
  await button(page, 'Deny').click()
  await see(page, 'is now denied')
  expect(stack.count('clicked')).toBe(1)

  stack.script('Ramble', () => ({ text: 'word '.repeat(5000), chunkDelayMs: 50 }))
  await say(page, 'Ramble')
  await see(page, 'word word')
  await button(page, 'Stop').click()
  await see(page, 'You stopped this answer.')
})

test('a call is approved after the conversation has gone on', async () => {
  const page = await browser.open(siteUrl)
  await say(page, use('guarded', { label: 'later' }))
  await button(page, 'Approve').waitFor()
  await say(page, 'Meanwhile')
  await see(page, 'Echo: Meanwhile')
  await button(page, 'Approve').click()
  await see(page, 'is now completed')
  expect([stack.count('later'), await page.getByRole('alert').count()]).toEqual([1, 0])
})

test('a long chat opens at its end, and earlier messages come when they are asked for', async () => {
  for (let n = 1; n <= 52; n++) {
    const message = { id: `m${n}`, role: 'user', parts: [{ type: 'text', text: '/count' }] }
    await (await host.post('/api/chat', { id: 'long', message })).text()
  }
  const page = await browser.open(`${siteUrl}/?chat=long`)
  const answers = () => page.locator('article.assistant p').allTextContents()
  await button(page, 'Regenerate').waitFor()
  expect((await answers())[0]).toBe('3')
  await button(page, 'Show earlier messages').click()
  await button(page, 'Show earlier messages').waitFor({ state: 'detached' })
  expect(await answers()).toEqual(Array.from({ length: 52 }, (_, n) => String(n + 1)))
})
