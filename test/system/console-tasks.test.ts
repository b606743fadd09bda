import { readFileSync } from 'node:fs'
import type { Page } from 'playwright-core'
import { waitFor } from '../support/wait-for'
import { button, see } from './support/browser'
import { refreshUntil, say, startConsoleStack, useConsoleStack, type ConsoleStack } from './support/console-stack'

let stack: ConsoleStack
useConsoleStack(async () => (stack = await startConsoleStack('memory', { WITH_WORKFLOWS: '1' })))

const MARKUP = '<img src=x onerror=alert(1)> **bold**'
const read = async (path: string) => (await stack.host.get(`/api/${path}`)).json()
const shows = (page: Page, text: string | RegExp) => refreshUntil(page, () => page.getByText(text).count())
const hasStatus = (page: Page, status: string) =>
  refreshUntil(page, async () => (await page.locator('.title .badge').innerText()) === status)
const timeline = async (page: Page) =>
  (await page.getByRole('list', { name: 'Timeline of the task' }).getByRole('listitem').allInnerTexts()).map((row) =>
    row.replace(/\s+/g, ' ').replace(/ [\d.]+ m?s /, ': '),
  )

async function start(workflow: string, input: object, status = 'waiting') {
  const headers = { 'idempotency-key': JSON.stringify([workflow, input]) }
  const body = JSON.stringify({ workflow, input })
  const { id } = await (await fetch(`${stack.host.url}/api/tasks`, { method: 'POST', headers, body })).json()
  await waitFor(async () => (await read(`tasks/${id}`)).status === status)
  return id
}

describe('tasks', () => {
  test('a task is started once, shows what it waits for and until when, takes its event, and ends', async () => {
    const page = await stack.open('tasks')
    await see(page, 'No tasks yet')
    await button(page, 'Start a task…').click()
    const input = page.getByLabel('Input, as JSON')
    expect(JSON.parse(await input.inputValue())).toEqual({ name: '' })
    await button(page, 'Start task').click()
    await see(page.getByRole('alert'), '"onboard" refuses this input')

    await input.fill('{"name": "Ann"}')
    await page.route('**/api/tasks', (route) => route.fetch().then(() => route.abort()), { times: 1 })
    await button(page, 'Start task').click()
    await see(page.getByRole('alert'), 'The app did not answer')
    await button(page, 'Start task').click()
    await shows(page, /until .+ \(in 10 days\)/)
    await see(page.getByRole('list', { name: 'Waiting for' }), 'the event “delivered”')
    expect(await timeline(page)).toEqual(['Step account: Completed', 'Event delivered: Waiting'])
    await see(page.getByRole('region', { name: 'Input' }), '"name": "Ann"')
    expect((await read('tasks')).tasks).toHaveLength(1)

    await button(page, 'Send it…').click()
    await page.getByLabel('Value').fill('{"serial": 12345678901234567891}')
    await button(page, 'Send event').click()
    await hasStatus(page, 'Completed')
    await see(page.getByRole('region', { name: 'Result' }), '12345678901234567891')
    expect((await timeline(page)).slice(1)).toEqual(['Event delivered: Completed', 'Sleep settling in: Completed'])
    expect(await page.locator('.page-head button').count()).toBe(0)
  })

  test('a cancelled task shows its undo', async () => {
    const page = await stack.open(`tasks/${await start('onboard', { name: 'Bob' })}`)
    await button(page, 'Cancel task…').click()
    await button(page, 'Cancel task').click()
    await hasStatus(page, 'Cancelling')
    stack.letEnd('undo-Bob')
    await hasStatus(page, 'Cancelled')
    expect(await timeline(page)).toEqual([
      'Step account: Completed',
      'Event delivered: Closed',
      'Undo account: Completed',
    ])
  })

  test('the list filters by workflow and status, and an unknown step is resolved on its task', async () => {
    await start('onboard', { name: 'Cat' })
    await start('charge', { what: 'card' }, 'needsAttention')
    const page = await stack.open('tasks')
    const rows = (...names: string[]) =>
      refreshUntil(page, async () => String(await page.locator('.task-row b').allInnerTexts()) === String(names))
    await page.getByLabel('Workflow').selectOption('charge')
    await rows('charge')
    await page.getByLabel('Status').selectOption('waiting')
    await see(page, 'No task matches')
    await page.getByLabel('Workflow').selectOption('')
    await rows('onboard')
    await see(page, 'Waits for the event “delivered”')
    await page.getByLabel('Status').selectOption('needsAttention')
    await page.getByRole('link', { name: /^charge/ }).click()

    await button(page, 'Resolve…').click()
    expect(await timeline(page)).toEqual(['Step charge: Unknown'])
    await page.getByRole('textbox').fill(MARKUP)
    await button(page, 'Record result').click()
    await hasStatus(page, 'Completed')
    await see(page.getByRole('region', { name: 'Result' }), MARKUP)
    expect(stack.runsOf('card')).toBe(1)
  })
})

describe('requests', () => {
  test('a developer acts as the person who was asked, and fills in a form whose faults are shown by field', async () => {
    const id = await start('equip', { of: 'megan', text: MARKUP })
    const page = await stack.open('requests')
    await page.getByLabel('act as').fill('somebody')
    await button(page, 'Act as').click()
    await see(page, 'Nothing waits for somebody')
    await page.getByRole('link', { name: 'Show everyone’s' }).click()
    await page.getByRole('link', { name: 'Act as megan' }).click()

    await page.getByLabel('budget').fill('9,000')
    await see(page, MARKUP)
    await button(page, 'Submit').click()
    await see(page, 'This could be 9000 or 9.')
    expect(await page.getByLabel('laptop').getAttribute('aria-invalid')).toBe('true')
    await page.getByLabel('laptop').selectOption('15')
    for (const extra of ['Bag', 'Mouse']) await page.getByLabel(extra).check()
    await page.getByLabel('budget').fill(' 1 234,50 ')
    await page.getByLabel('start').fill('2027-01-31')
    await page.getByLabel('remote').selectOption('No')
    await button(page, 'Submit').click()
    await see(page, 'Your answer was sent.')
    const result = await waitFor(async () => (await read(`tasks/${id}`)).result)
    expect(result).toEqual({
      laptop: '15',
      extras: ['Bag', 'Mouse'],
      budget: 1234.5,
      start: '2027-01-31',
      remote: false,
    })
  })

  test('an approval is changed and given, another is denied with a reason, and a late answer is told so', async () => {
    const from = { id: 'lee', name: 'Lee' }
    for (const what of ['desk', 'yacht']) await stack.tell(what, `buy {"what":"${what}","cents":900}`, { from })
    await waitFor(async () => (await read('requests?user=lee')).requests.length === 2)
    const [page, late] = [await stack.open('requests?as=lee'), await stack.open('requests?as=lee')]
    const card = (of: Page, what: string) => of.getByRole('article').filter({ hasText: what })
    await button(card(late, 'desk'), 'Deny…').click()

    await card(page, 'desk').getByLabel('cents').fill('750')
    await button(page, 'Approve with changes').click()
    await button(card(page, 'yacht'), 'Deny…').click()
    await page.getByLabel('Reason').fill('Too dear')
    await button(page, 'Deny').click()
    const { id } = await stack.threadOf('desk')
    const result = await waitFor(async () => (await read(`threads/${id}/executions`)).executions[0].result)
    expect(result).toBe('Bought desk for 750')
    await waitFor(() => stack.connector.texts('yacht').some((text) => text?.includes('Too dear')))
    await button(late, 'Deny').click()
    await see(late, 'Your answer came too late, and changed nothing. The request was approved.')
  })
})

describe('a turn', () => {
  const openThread = async (id: string) => stack.open(`threads/${(await stack.threadOf(id)).id}`)
  const turn = (page: Page, number: number) => page.getByRole('region', { name: `Turn ${number}` })

  test('that has failed is run again, and the new one shows its version and model', async () => {
    stack.answer('mend me', { status: 401 })
    await stack.tell('failed', 'mend me')
    const page = await openThread('failed')
    await button(turn(page, 1), 'Run again…').click()
    await button(page, 'Run again').click()
    await see(turn(page, 2), 'Echo: mend me')
    await see(turn(page, 2), 'Version 2027.1')
    await see(turn(page, 2), 'Model test-model')
    expect(await button(page, 'Run again…').count()).toBe(0)
    await waitFor(() => stack.connector.texts('failed').includes('Echo: mend me'))
  })

  test("that failed in the console's own chat is run again, and the chat goes on", async () => {
    stack.answer('try me', { status: 401 })
    const page = await stack.open('chat')
    await say(page, 'try me')
    await page.getByRole('link', { name: 'Inspect thread' }).click()
    await button(page, 'Run again…').click()
    await button(page, 'Run again').click()
    await see(turn(page, 2), 'Echo: try me')
    await page.getByRole('link', { name: 'Open in Chat' }).click()
    await say(page, 'and on')
    await see(page, 'Echo: and on')
  })

  test('that is held is run again before its time', async () => {
    stack.answer('hurry', { status: 429, retryAfterSeconds: 1800 })
    await stack.tell('held', 'hurry')
    const page = await openThread('held')
    await see(page, /held for the model. It tries again by itself in \d+ minutes/)
    await button(page, 'Run again now').click()
    await see(turn(page, 1), 'Echo: hurry')
  })
})

test('a person is reached from their thread, exported and erased, and nobody else is', async () => {
  const from = { id: '29:pat/?&#', name: MARKUP }
  for (const id of ['pat-1', 'pat-2']) await stack.tell(id, 'my secret', { from })
  await stack.tell('other', 'hello')
  const page = await stack.open(`threads/${(await stack.threadOf('pat-1')).id}`)
  await page.getByRole('link', { name: from.id }).click()
  await see(page.getByRole('region', { name: 'Person' }), MARKUP)

  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Export').click()])
  expect(JSON.parse(readFileSync(await download.path(), 'utf8'))).toMatchObject({ userId: from.id, threads: [{}, {}] })
  await button(page, 'Erase…').click()
  await button(page, 'Erase person').click()
  await see(page, 'Erased 2 threads')
  await see(page, 'No chat of their own is listed.')
  expect([await stack.threadOf('pat-2'), await stack.threadOf('other')]).toEqual([undefined, expect.anything()])
})
