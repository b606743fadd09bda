import type { Locator, Page } from 'playwright-core'
import { startMcpServer } from '../support/mcp-server'
import { waitFor } from '../support/wait-for'
import { button, see } from './support/browser'
import { refreshUntil, startConsoleStack, useConsoleStack, type ConsoleStack } from './support/console-stack'

let stack: ConsoleStack
let crm: Awaited<ReturnType<typeof startMcpServer>>
useConsoleStack(async () => {
  crm = await startMcpServer({ 'find.lead': { description: 'Finds a <b>lead</b>.' } })
  return (stack = await startConsoleStack('memory', { CRM_URL: crm.url }))
})
afterAll(() => crm.stop())

const getJson = async (path: string) => (await stack.host.get(path)).json()
const turn = (page: Page, n: number) => page.getByRole('region', { name: `Turn ${n}`, exact: true })
const topOf = async (element: Locator) => (await element.boundingBox()).y
const standsAt = (element: Locator, top: number) => waitFor(async () => Math.abs((await topOf(element)) - top) < 2)
const lists = (rows: Locator, ...wanted: string[]) =>
  waitFor(async () => String(await rows.allInnerTexts()) === String(wanted), `the rows ${wanted}`)

async function talk(id: string, text: string, fields?: object, replies = 1) {
  await stack.tell(id, text, fields)
  await stack.connector.waitForMessages(id, replies)
}

test('ratings are filtered by thumb and by version, and the address keeps the filters', async () => {
  const channelId = 'msteams'
  for (const reaction of ['like', 'dislike']) {
    await talk(reaction, reaction, { channelId })
    await stack.tell(reaction, undefined, {
      ...{ channelId, type: 'invoke', name: 'message/submitAction' },
      replyToId: stack.connector.calls.find(({ activity }) => activity?.text === `Echo: ${reaction}`).id,
      value: { actionName: 'feedback', actionValue: { reaction, feedback: `{"feedbackText":"I ${reaction} it"}` } },
    })
  }
  await waitFor(async () => (await getJson('/api/threads/feedback')).feedback.length === 2)
  const page = await stack.open('ratings')
  const comments = page.locator('.records p')
  const version = page.getByLabel('Version')
  await lists(comments, 'I dislike it', 'I like it')
  await page.locator('#versions [value="2027.1"]').waitFor({ state: 'attached' })
  await page.getByLabel('Thumb').selectOption('Disliked')
  await lists(comments, 'I dislike it')
  await version.fill('2026.9')
  await version.press('Enter')
  await see(page, 'No rating matches')
  await version.fill(' 2027.1 ')
  await button(page, 'Filter').click()
  await lists(comments, 'I dislike it')
  await page.reload()
  await see(page, 'Version 2027.1')
  await lists(comments, 'I dislike it')
  expect(await version.inputValue()).toBe('2027.1')
})

test('usage names someone who spoke only in a group, until they are erased', async () => {
  const from = { id: 'grouped', name: '<i>Gita</i> Rao' }
  await talk('lunch', 'hello', { from, conversation: { id: 'lunch', isGroup: true } })
  const page = await stack.open('usage')
  const users = page.getByRole('table', { name: 'Top users' })
  await see(users, from.name)

  expect((await stack.host.post('/api/users/erase', { userId: from.id })).status).toBe(200)
  await page.reload()
  await see(users, 'No user, or erased')
  expect(JSON.stringify(await getJson('/api/usage?by=user'))).not.toMatch(/Gita|grouped/)
})

test('a tool is disabled from the list, which has sub-agents and the tools of a server too', async () => {
  const page = await stack.open('controls')
  const row = (name: string) => page.getByRole('listitem', { name, exact: true })
  await row('research').waitFor()
  await row('pay').waitFor()
  await see(page, 'The tools of mail could not be listed.')
  await see(row('crm_find_lead'), 'Finds a <b>lead</b>.')
  await button(row('crm_find_lead'), 'Disable…').click()
  await button(page, 'Disable tool').click()
  await see(row('crm_find_lead'), 'Disabled')
  await talk('off', 'crm_find_lead {}')
  expect(crm.calls).toEqual([])

  await button(row('crm_find_lead'), 'Enable').click()
  await button(row('crm_find_lead'), 'Disable…').waitFor()
  await talk('on', 'crm_find_lead {}')
  expect(crm.calls).toHaveLength(1)
})

test('paused and held threads read as delayed, in the list, in its filter and on their turn', async () => {
  const setPaused = (paused: boolean) =>
    fetch(`${stack.host.url}/api/controls`, { method: 'PUT', body: JSON.stringify({ paused }) })
  const tell = (name: string) => stack.tell(name, name, { from: { id: name, name: `Late ${name}` } })
  const hanging = stack.answer('busy', { delayMs: 600_000 })
  await tell('busy')
  await hanging.allAsked()
  stack.answer('throttled', { status: 429, retryAfterSeconds: 1800 })
  await tell('throttled')
  await waitFor(async () => (await stack.threadOf('throttled')).hold)
  await setPaused(true)
  try {
    await tell('paused')
    await waitFor(async () => (await stack.threadOf('paused')).hold)
    const page = await stack.open('threads?q=late')
    const badges = page.locator('tbody .badge')
    await lists(badges, 'Delayed: paused', 'Delayed: model', 'Running')
    await page.getByLabel('Status').selectOption('Running')
    await lists(page.locator('tbody a'), 'Late busy')
    await page.getByLabel('Status').selectOption('Delayed')
    await lists(badges, 'Delayed: paused', 'Delayed: model')
    await page.getByRole('link', { name: 'Late throttled' }).click()
    await see(turn(page, 1), 'Delayed: model')
    expect(await page.getByRole('main').innerText()).not.toMatch(/Running|Working/)
  } finally {
    await setPaused(false)
  }
})

test('an id that matches does not hide the names that match, and no thread is given twice', async () => {
  await talk('sam', '/count', { from: { id: 'x1', name: 'By conversation' } })
  await talk('s1', '/count', { from: { id: 'sam', name: 'Sam by both' } })
  const others = Array.from({ length: 26 }, (_, n) => `Samira ${n}`)
  await Promise.all(others.map((name) => talk(name, '/count', { from: { id: name, name } })))
  await waitFor(async () => (await getJson('/api/threads?q=sam&status=idle')).threads.length === 27)
  const page = await stack.open('threads?q=sam')
  const names = page.locator('tbody a')
  await see(page, 'By conversation')
  const first = await names.allInnerTexts()
  await button(page, 'Next').click()
  await waitFor(async () => (await names.count()) === 1)
  const all = [...first, ...(await names.allInnerTexts())]
  expect(all.sort()).toEqual(['By conversation', 'Sam by both', ...others].sort())
})

test('a name without spaces is found by its second half', async () => {
  for (const name of ['田中太郎', '田中花子']) await talk(`of ${name}`, '/count', { from: { id: `u ${name}`, name } })
  const page = await stack.open(`threads?q=${encodeURIComponent('太郎')}`)
  await refreshUntil(page, async () => String(await page.locator('tbody a').allInnerTexts()) === '田中太郎')
})

describe('in a long thread', () => {
  let id: string
  beforeAll(async () => {
    stack.answer('slow', { text: 'At last', delayMs: 3000 })
    let previous: string
    for (let n = 1; n <= 70; n++) {
      const input = n === 5 ? 'slow' : n === 2 || n === 60 ? 'quick' : '/count'
      const answer = await (
        await stack.host.post('/api/v1/responses', { input, previous_response_id: previous })
      ).json()
      ;[id, previous] = [answer.thread_id, answer.id]
    }
  })

  test('loading earlier turns keeps the place, and Back and a reload return to the turn that was open', async () => {
    const page = await stack.open(`threads/${id}`)
    await button(page, 'Show earlier turns').hover()
    const lastTop = await topOf(turn(page, 51))
    await button(page, 'Show earlier turns').click()
    await turn(page, 31).waitFor()
    await standsAt(turn(page, 51), lastTop)

    const open = turn(page, 40)
    const ways = [open.getByRole('link', { name: 'Checkpoint' }), page.getByRole('link', { name: 'Ratings' })]
    await ways[0].hover()
    const top = await topOf(open)
    for (const way of ways) {
      await way.click()
      await open.waitFor({ state: 'detached' })
      await page.goBack()
      await standsAt(open, top)
    }
    await page.reload()
    await standsAt(open, top)
  })

  test('a linked turn stays in its place while the turns above it are loaded', async () => {
    const page = await stack.open(`threads/${id}?turn=1`)
    await see(page.locator('section[aria-current=true]'), 'Counted 1')
    await see(page, 'Turns 11 to 50 are skipped here')
    await waitFor(() => page.evaluate('scrollY > 0'))
    const top = await topOf(turn(page, 1))
    await button(page, 'Show earlier turns').dispatchEvent('click')
    await see(page, 'Turns 11 to 30 are skipped here')
    await standsAt(turn(page, 1), top)
  })

  test('loading earlier turns keeps the place in the chat too', async () => {
    const page = await stack.open(`chat/${id}`)
    const oldest = page.getByText('Counted 49', { exact: true })
    await button(page, 'Show earlier turns').hover()
    const top = await topOf(oldest)
    await button(page, 'Show earlier turns').click()
    await see(page, 'Counted 29')
    await standsAt(oldest, top)
  })

  test('the slowest step is found among the turns that are not loaded', async () => {
    const page = await stack.open(`threads/${id}`)
    await page.getByRole('link', { name: 'Slowest' }).click()
    await see(page, 'of 70 turns')
    const slowest = page.getByRole('list', { name: 'Slowest steps' }).getByRole('listitem').first()
    expect(await slowest.innerText()).toMatch(/^Turn 5 .*Model.*\d\.\d s$/s)
    await slowest.getByRole('link').click()
    await see(page.locator('section[aria-current=true]'), 'At last')
    await waitFor(async () => (await topOf(turn(page, 5))) < 200)
  })
})

test('turns that were regenerated or edited away are marked, also on a page that is open', async () => {
  const send = async (id: string, text: string, fields?: object) => {
    const message = { id, role: 'user', parts: [{ type: 'text', text }] }
    await (await stack.host.post('/api/chat', { id: 'redone-chat-0123456789', messages: [message], ...fields })).text()
  }
  for (let n = 1; n <= 7; n++) await send(`m${n}`, `question ${n}`)
  await send('m7', 'question 7', { trigger: 'regenerate-message' })
  const { id } = (await stack.threads()).find(({ channelId }) => channelId === 'chat')
  const page = await stack.open(`threads/${id}`)
  await see(turn(page, 7), 'Replaced by turn 8')

  await send('m2', 'another question', { messageId: 'm2' })
  const marks = page.getByRole('link', { name: /^Replaced by/ })
  await lists(marks, ...[9, 8, 9, 9, 9, 9, 9].map((by) => `Replaced by turn ${by}`))
  expect(await turn(page, 1).innerText()).not.toContain('Replaced')
  await marks.last().click()
  await see(page.locator('section[aria-current=true]'), 'another question')
})

test('a refused call shows what the model sent, as text', async () => {
  const toolCalls = [
    { name: 'pay', input: { what: 5, note: '<img src=x>\u202e' } },
    { name: 'pay', input: '{"what": broken' },
    { name: 'teleport', input: { to: 'w'.repeat(5000) } },
  ]
  stack.answer('botched', { toolCalls }, 'Sorry')
  await talk('botched', 'botched')
  const page = await stack.open(`threads/${(await stack.threadOf('botched')).id}`, {
    viewport: { width: 360, height: 700 },
  })
  await see(page, 'The model sent')
  expect(await page.locator('.notice pre').allInnerTexts()).toEqual([
    '{"what":5,"note":"<img src=x>\\u202e"}',
    '{"what": broken',
    expect.stringMatching(/^\{"to":"w{1993}… \[shortened: 3009 more characters\]$/),
  ])
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360)
})
