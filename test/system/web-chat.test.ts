// The example page, served by its own script, in Chromium.
import { spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { threadIdFor } from '../../src/record/names'
import { startStack, use, type ApiHost, type Stack } from '../support/api-stack'
import { waitFor } from '../support/wait-for'
import { button, see, startBrowser } from './support/browser'

const LONG = `${'and so on '.repeat(25)}to the end.`
const settings = { TURN_LEASE_SECONDS: '3' }

let stack: Stack
let host: ApiHost
let site: ChildProcess
let siteUrl: string
let browser: Awaited<ReturnType<typeof startBrowser>>

beforeAll(async () => {
  ;[stack, browser] = await Promise.all([startStack('blob', '../system/fixtures/web-chat-agent.js'), startBrowser()])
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
afterEach(async () => {
  await browser.closePages()
  expect(browser.faults.splice(0)).toEqual([])
})

const startHostAgain = async () => (host = await stack.startHost({ ...settings, PORT: new URL(host.url).port }))
const card = (page, name: string) => page.getByRole('region', { name })
const statuses = (page) => page.locator('.call > header small').allTextContents()
const words = (page) => page.locator('article > p, article .markdown').allTextContents()
const threadOf = (page) => `threads/${threadIdFor('chat', new URL(page.url()).searchParams.get('chat'))}`
const lastCall = async (page) => (await host.read(`${threadOf(page)}/executions`)).executions.at(-1)

/** The page stops hearing of changes until the function that this gives is called, as if they had only just happened. */
async function fallBehind(page) {
  let catchUp: () => void
  const released = new Promise<void>((resolve) => (catchUp = resolve))
  await button(page, 'Send').click({ trial: true })
  let isHeld = false
  await page.route('**/changes?*', (route) => ((isHeld = true), released.then(() => route.continue())))
  await waitFor(() => isHeld)
  return catchUp
}

async function ask(tool: string, label: string) {
  const page = await browser.open(siteUrl)
  await say(page, use(tool, { label }))
  await button(page, 'Regenerate').waitFor()
  return page
}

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
  expect(await words(page)).toEqual([label, LONG])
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
  await see(page, 'cannot be reached')
  hurry()
  await startHostAgain()
  await expectAnsweredOnce(page, 'Killed')
})

describe('the page catches up by itself', () => {
  test('with a reminder and a late result, whose call is shown once', async () => {
    const page = await browser.open(siteUrl)
    await say(page, use('remind', { text: 'Stretch now' }))
    await page.locator('.markdown').getByText('Stretch now', { exact: true }).waitFor()
    await say(page, use('order', { label: 'parcel' }))
    await see(page, 'Waiting for the result')
    await button(page, 'Regenerate').waitFor()
    await host.call('POST', `operations/${(await lastCall(page)).operationId}`, { result: 'Shipped' })
    await see(page.locator('.markdown'), 'Shipped')
    await see(card(page, 'order'), 'Done')
    expect(await statuses(page)).toEqual(['Done', 'Done'])
  })

  test('with an approval that was given elsewhere, and the file that it led to', async () => {
    const page = await ask('report', 'elsewhere')
    await host.call('POST', `${threadOf(page)}/executions/${(await lastCall(page)).id}/decide`, { approved: true })
    const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('orders.csv').last().click()])
    expect([download.suggestedFilename(), readFileSync(await download.path(), 'utf8')]).toEqual([
      'orders.csv',
      'id\nA-1\n',
    ])
    await see(card(page, 'report'), 'Done')
    expect(await statuses(page)).toEqual(['Done'])
  })

  test('six times a minute once nothing happens, and never while it is out of view', async () => {
    const page = await browser.open('about:blank')
    await page.clock.install()
    await page.goto(siteUrl)
    await button(page, 'Send').click({ trial: true })
    // The page's clock runs ahead, so its requests must be answered without a real wait.
    await page.evaluate('void (fetch = async () => (window.asked++, new Response(null, { status: 204 })))')
    const askedIn = async (ms: number) => {
      await page.evaluate('window.asked = 0')
      await page.clock.runFor(ms)
      return page.evaluate<number>('window.asked')
    }
    await waitFor(() => askedIn(120_000))
    await askedIn(120_000)
    expect(Math.round((await askedIn(300_000)) / 5)).toBe(6)
    await page.evaluate(`Object.defineProperty(document, 'hidden', { value: true })`)
    expect(await askedIn(60_000)).toBe(0)
  })

  test('with a message and an edit from another tab', async () => {
    const page = await browser.open(siteUrl)
    await say(page, 'One')
    await see(page, 'Echo: One')
    const other = await browser.open(page.url())
    await say(other, 'Two')
    await see(page, 'Echo: Two')
    other.once('dialog', (dialog) => void dialog.accept('Deux'))
    await button(other, 'Edit').last().click()
    await see(page, 'Echo: Deux')
    expect(await words(page)).toEqual(['One', 'Echo: One', 'Deux', 'Echo: Deux'])
  })
})

describe('an approval', () => {
  test('runs its call at once, while another in the same answer stays open', async () => {
    const page = await browser.open(siteUrl)
    const toolCalls = ['first', 'second'].map((label) => ({ name: 'guarded', input: { label } }))
    let asked = 0
    stack.script('Both', () => (asked++ === 0 ? { toolCalls } : 'Noted.'))
    await say(page, 'Both')
    await button(page, 'Approve').first().click()
    await see(page, 'is now completed')
    expect([await statuses(page), stack.count('first'), stack.count('second')]).toEqual([
      ['Done', 'Needs your approval'],
      1,
      0,
    ])
    await button(page, 'Deny').click()
    await see(page, 'is now denied')
    expect([await statuses(page), await page.getByRole('alert').count()]).toEqual([['Done', 'Denied'], 0])
  })

  test('that comes after a denial in another tab says so, and shows the denial', async () => {
    const page = await ask('guarded', 'twice')
    const catchUp = await fallBehind(page)
    const other = await browser.open(page.url())
    await button(other, 'Deny').click()
    await see(other, 'is now denied')
    await button(page, 'Approve').click()
    await page.getByRole('alert').waitFor()
    catchUp()
    await see(page, 'is now denied')
    expect(await page.getByRole('alert').innerText()).toBe('This request was decided before, or has expired.')
    expect([await statuses(page), stack.count('twice')]).toEqual([['Denied'], 0])
  })

  test('that comes after the expiry says so, and shows the expiry', async () => {
    const page = await browser.open(siteUrl)
    const catchUp = await fallBehind(page)
    await say(page, use('brief', { label: 'too late' }))
    await button(page, 'Regenerate').waitFor()
    await waitFor(async () => (await lastCall(page)).status === 'denied')
    await button(page, 'Approve').click()
    await see(page.getByRole('alert'), 'or has expired')
    catchUp()
    await see(page, 'Expired, and not run')
    expect(stack.count('too late')).toBe(0)
  })

  test('stays in view after Regenerate and Deny, and the warning says that its call has completed', async () => {
    const page = await ask('guarded', 'access')
    await button(page, 'Approve').click()
    await see(page, 'is now completed')
    await button(page, 'Regenerate').click()
    await see(page, 'An earlier call of this tool has already completed.')
    await button(page, 'Deny').click()
    await see(page, 'is now denied')
    expect(await statuses(page)).toEqual(['Done', 'Denied'])
    await page.reload()
    await see(page, 'has not been undone')
    expect([await statuses(page), stack.count('access')]).toEqual([['Done', 'Denied'], 1])
  })

  test('can change the call, and a value that does not fit is refused at its field', async () => {
    const page = await ask('editable', 'as asked')
    await page.getByLabel('label').fill('far too long for this field')
    await button(page, 'Approve').click()
    await page.locator('[aria-invalid=true]').waitFor()
    await page.getByLabel('label').fill('as changed')
    await button(page, 'Approve').click()
    await see(card(page, 'editable'), 'changed label from as asked to as changed')
    await see(card(page, 'editable'), 'Done')
    expect([stack.count('as asked'), stack.count('as changed')]).toEqual([0, 1])
  })

  test('that others decide can be withdrawn, and shows what they change or give as their reason', async () => {
    await host.say('the chat of the boss', 'Hello', { from: { id: 'boss' } })
    const page = await ask('managed', 'withdrawn')
    await see(page, 'Waiting for approval')
    await button(page, 'Withdraw').click()
    await page.getByText('Withdrawn', { exact: true }).and(page.locator('small')).waitFor()
    const answers = {
      edited: { approved: true, input: { label: 'smaller' } },
      refused: { approved: false, reason: 'Too dear' },
    }
    for (const [label, answer] of Object.entries(answers)) {
      await say(page, use('managed', { label }))
      const request = await waitFor(async () => (await host.read('requests?user=boss')).requests[0])
      await host.call('POST', `requests/${request.id}?user=boss`, answer)
      await see(page.locator('.call'), answer.approved ? 'changed label from edited to smaller' : 'Reason: Too dear')
      await see(page.locator('.call > header'), answer.approved ? 'Done' : 'Denied')
    }
    expect(await statuses(page)).toEqual(['Withdrawn', 'Done', 'Denied'])
    expect(['withdrawn', 'edited', 'smaller'].map(stack.count)).toEqual([0, 0, 1])
  })
})

test('while the host is down, a message is marked as unsent and an approval stays open', async () => {
  const page = await ask('guarded', 'offline')
  await host.kill()
  await button(page, 'Approve').click()
  await see(page.getByRole('alert'), 'could not be reached')
  expect(await statuses(page)).toEqual(['Needs your approval'])
  await say(page, 'A')
  await see(page, 'Not sent')
  await startHostAgain()
  await say(page, 'B')
  await see(page, 'Echo: B')
  await page.reload()
  await see(page, 'Echo: B')
  expect(await page.locator('.unsent > p').allTextContents()).toEqual(['A'])
  await button(page, 'Send again').click()
  await see(page, 'Echo: A')
  await button(page, 'Approve').click()
  await see(page, 'is now completed')
  expect([await page.locator('.unsent').count(), stack.count('offline')]).toEqual([0, 1])
})

test('a message whose answer was lost is not left marked as unsent, and a refused edit loses nothing', async () => {
  const page = await browser.open(siteUrl)
  await page.route('**/api/chat', (route) => route.fetch().then(() => route.abort()), { times: 1 })
  await say(page, '/pay lost')
  await see(page, 'Paid.')
  expect(await words(page)).toEqual(['/pay lost', 'Paid.'])
  page.once('dialog', (dialog) => void dialog.accept('/pay more'))
  await button(page, 'Edit').click()
  await see(page.getByRole('alert'), 'cannot be taken back')
  expect(await words(page)).toEqual(['/pay lost', 'Paid.', '/pay more'])
  await button(page, 'Discard').click()
  await page.locator('.unsent').waitFor({ state: 'detached' })
})

test('Stop keeps the words that were shown, marked as stopped, also after a reload', async () => {
  const page = await browser.open(siteUrl)
  stack.script('Ramble', () => ({ text: 'word '.repeat(5000), chunkDelayMs: 50 }))
  await say(page, 'Ramble')
  await see(page, 'word word word')
  await button(page, 'Stop').click()
  await see(page, 'Stopped')
  const shown = await words(page)
  expect(shown).toEqual(['Ramble', expect.stringMatching(/^word word word/)])
  await page.reload()
  await see(page, 'Stopped')
  expect(await words(page)).toEqual(shown)
})

test("the agent's Markdown is drawn and loads nothing, and what the user sends stays text", async () => {
  const page = await browser.open(siteUrl)
  const hosts = new Set()
  page.on('request', (request) => request.url().startsWith('http') && hosts.add(new URL(request.url()).hostname))
  const typed = 'Cite **this** <b>now</b>'
  stack.script(typed, () =>
    [
      '**Thirty** days [1]',
      '| Plan | Days |\n|---|--:|\n| Basic | 25 |',
      '```js\nconst a = 1 < 2\n```',
      '[guide](https://docs.invalid/a) [bad](javascript:alert(1)) [ours](/api/chat) ![chart](https://images.invalid/c.png)',
      '<img src="https://images.invalid/raw.png">',
    ].join('\n\n'),
  )
  await say(page, typed)
  await button(page, 'Regenerate').waitFor()
  expect(await page.locator('.user p').innerText()).toBe(typed)
  expect(await page.locator('.markdown :is(strong, td, pre)').allInnerTexts()).toEqual([
    'Thirty',
    'Basic',
    '25',
    'const a = 1 < 2\n',
  ])
  expect(await page.locator('article a').allInnerTexts()).toEqual(['guide', 'Image: chart', '[1] Returns'])
  await see(page, '<img src="https://images.invalid/raw.png">')

  const name = '<i>notes.txt'
  await page.getByLabel('Files').setInputFiles({ name, mimeType: 'text/plain', buffer: Buffer.from('Buy milk') })
  await say(page, 'Read it')
  await see(page.locator('.markdown'), 'Buy milk')
  await page.reload()
  await page.getByRole('link', { name }).waitFor()
  expect([...hosts]).toEqual(['127.0.0.1'])
})

test("a task's form appears, refuses a wrong value, and gives the task its answer", async () => {
  const page = await browser.open(siteUrl)
  await say(page, use('equip'))
  await page.getByLabel('laptop').selectOption('15')
  await page.getByLabel('screens').fill('9')
  await page.getByLabel('start').fill('2027-01-31')
  await page.getByLabel('remote').selectOption('Yes')
  for (const extra of ['dock', 'mouse']) await page.getByLabel(extra).check()
  await button(page, 'Submit').click()
  await page.getByLabel('screens').and(page.locator('[aria-invalid=true]')).fill('2')
  await button(page, 'Submit').click()
  await see(page, 'Your answers have been sent.')
  await see(card(page, 'equip'), 'Done')
  expect((await lastCall(page)).result).toEqual({
    laptop: '15',
    screens: 2,
    start: '2027-01-31',
    remote: true,
    extras: ['dock', 'mouse'],
  })
  await card(page, 'Form').waitFor({ state: 'detached' })
})

test('a delayed answer says so, also after a reload, and then takes the place of that notice', async () => {
  await host.call('PUT', 'controls', { paused: true })
  const page = await browser.open(siteUrl)
  try {
    await say(page, 'Anyone there?')
    await see(page, 'I am paused')
    await page.reload()
    await see(page, 'I am paused')
    await say(page, 'Hello?')
    await page.locator('.delay').nth(1).waitFor()
    await button(page, 'Send').click({ trial: true })
  } finally {
    await host.call('PUT', 'controls', { paused: false })
  }
  await see(page, 'Echo: Hello?')
  expect(await words(page)).toEqual(['Anyone there?', 'Echo: Anyone there?', 'Hello?', 'Echo: Hello?'])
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
  const message = { id: 'm53', role: 'user', parts: [{ type: 'text', text: '/count' }] }
  await (await host.post('/api/chat', { id: 'long', message })).text()
  await page.getByText('53', { exact: true }).waitFor()
  expect(await answers()).toEqual(Array.from({ length: 53 }, (_, n) => String(n + 1)))
})
