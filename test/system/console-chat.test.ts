import type { Page } from 'playwright-core'
import { waitFor } from '../support/wait-for'
import { button, see } from './support/browser'
import { say, startConsoleStack, useConsoleStack, type ConsoleStack } from './support/console-stack'

let stack: ConsoleStack
useConsoleStack(async () => (stack = await startConsoleStack('memory')))

const HANGS = 600_000
const loseAnswer = (page: Page) =>
  page.route('**/v1/responses', (route) => route.fetch().then(() => route.abort()), { times: 1 })
const transcript = (page: Page) => page.locator('.message > :is(p, .markdown)').allInnerTexts()

describe('a chat', () => {
  test('shows a tool call while it runs, and runs one that needs approval only once approved', async () => {
    const page = await stack.open()
    await say(page, 'pay {"what":"rent"}')
    const pay = page.getByRole('group', { name: 'Tool call pay' })
    await see(pay, 'Running')
    stack.letEnd('rent')
    await see(pay, 'Completed')
    await see(page, 'Result: {"done":"rent"}')

    stack.letEnd('payroll')
    await say(page, 'grant {"what":"payroll"}')
    const grants = page.getByRole('group', { name: 'Tool call grant' })
    await see(grants, '"what": "payroll"')
    expect(stack.runsOf('payroll')).toBe(0)
    await button(grants, 'Approve').dblclick()
    await see(grants.first(), 'Completed')
    expect(stack.runsOf('payroll')).toBe(1)

    await say(page, 'grant {"what":"vault"}')
    await button(page, 'Deny').click()
    await see(grants.last(), 'Denied')
    expect(stack.runsOf('vault')).toBe(0)
    expect(await pay.count()).toBe(1)
  })

  test('shows text before the model has finished it', async () => {
    const page = await stack.open()
    stack.answer('slowly', { text: 'First second', chunkDelayMs: HANGS })
    await say(page, 'slowly')
    await page.getByText('First', { exact: true }).waitFor()
  })

  test('shows a turn that begins later, and goes on in the same thread after a reload', async () => {
    const page = await stack.open()
    await say(page, '/count')
    await say(page, 'remind {"what":"Stretch now"}')
    await page.getByText('Stretch now', { exact: true }).waitFor()
    await page.reload()
    await say(page, '/count')
    await see(page, 'Counted 2')
    expect(await page.getByText('Counted 1').count()).toBe(1)

    await button(page, 'New chat').click()
    await see(page, 'Try your agent')
    await say(page, '/count')
    await see(page, 'Counted 1')
    expect(await page.getByText('Counted 2').count()).toBe(0)
  })

  test('sends a message again after its answer was lost, without a second turn', async () => {
    const page = await stack.open()
    await loseAnswer(page)
    stack.letEnd('once')
    await say(page, 'pay {"what":"once"}')
    await button(page.getByRole('alert'), 'Try again').click()
    await see(page, 'Result: {"done":"once"}')
    expect(stack.runsOf('once')).toBe(1)
  })
})

describe('a chat stays in its thread', () => {
  let before: number
  beforeEach(async () => void (before = (await stack.threads()).length))
  afterEach(async () => expect((await stack.threads()).length).toBe(before + 1))

  test('when the first answer, and a later one, are lost before their first event', async () => {
    const page = await stack.open()
    await loseAnswer(page)
    await say(page, '/count')
    await see(page, 'Not sent')
    await say(page, '/count')
    await see(page, 'Counted 2')
    await loseAnswer(page)
    await say(page, '/count')
    await see(page, 'Counted 3')
    await say(page, '/count')
    await see(page, 'Counted 4')
    await waitFor(async () => (await transcript(page)).length === 8)
    expect(await transcript(page)).toEqual([1, 2, 3, 4].flatMap((n) => ['/count', `Counted ${n}`]))
  })

  test('after a reload just after Enter', async () => {
    const page = await stack.open()
    await page.route(
      '**/v1/responses',
      (route) =>
        route.fetch().then(
          () => undefined,
          () => undefined,
        ),
      { times: 1 },
    )
    await say(page, 'pay {"what":"reloaded"}')
    await waitFor(() => stack.runsOf('reloaded'))
    await page.reload()
    await see(page.getByRole('group', { name: 'Tool call pay' }), 'Running')
    stack.letEnd('reloaded')
    await see(page, 'Result: {"done":"reloaded"}')
    expect(await page.getByRole('group').count()).toBe(1)
    expect(stack.runsOf('reloaded')).toBe(1)
  })

  test('in a duplicated tab that has not heard of the other’s message', async () => {
    const page = await stack.open()
    await say(page, '/count')
    await see(page, 'Counted 1')
    const [twin] = await Promise.all([page.waitForEvent('popup'), page.evaluate('void open(location.href)')])
    let release: () => void
    const released = new Promise<void>((resolve) => (release = resolve))
    await twin.route('**/v1/responses', (route) => released.then(() => route.continue()))
    await Promise.all([twin.waitForRequest('**/v1/responses'), say(twin, '/count please')])
    await say(page, '/count')
    await see(page, 'Counted 2')
    release()
    for (const tab of [page, twin]) await see(tab, 'Counted 3')
    expect(twin.url()).toBe(page.url())
  })

  test('and keeps a message that was not sent, through the next one and a reload', async () => {
    const page = await stack.open()
    await say(page, 'first')
    await see(page, 'Echo: first')
    await page.route('**/v1/responses', (route) => route.abort(), { times: 1 })
    await say(page, 'second')
    await see(page, 'Not sent')
    await say(page, 'third')
    await see(page, 'Echo: third')
    await page.reload()
    await button(page.getByRole('alert'), 'Try again').click()
    await see(page, 'Echo: second')
  })
})

test('an earlier chat is reopened from the list, or in another tab from its thread', async () => {
  const page = await stack.open()
  await say(page, '/count older')
  await see(page, 'Counted 1')
  const id = page.url().split('/').at(-1)
  await button(page, 'New chat').click()
  await button(page, 'Earlier chats').click()
  await page.getByRole('link', { name: '/count older' }).click()
  await see(page, 'Counted 1')
  await say(page, '/count')
  await see(page, 'Counted 2')

  const other = await stack.open(`threads/${id}`)
  await other.getByRole('link', { name: 'Open in Chat' }).click()
  await say(other, '/count')
  await see(other, 'Counted 3')
})

test('Markdown, cards, sources and files are drawn in the chat and the thread, and load nothing', async () => {
  const page = await stack.open()
  const hosts = new Set()
  page.on('request', (request) => hosts.add(new URL(request.url()).hostname))
  stack.answer(
    'the policy?',
    [
      '| Plan | Days |\n|---|--:|\n| Basic | 25 [1] |\n| Plus<br>**new** | `<br>` |',
      '```js\nconst a = 1 < 2\n```',
      '[guide](https://docs.invalid/a) [bad](javascript:alert(1)) [ours](/api/threads) ![chart](https://images.invalid/c.png)',
      '<b id="raw">raw</b>',
    ].join('\n\n'),
  )
  await say(page, 'the policy?')
  await say(page, '/card')
  for (const next of ['Inspect thread', 'History']) {
    await see(page.getByRole('group', { name: 'Card' }), 'Service desk')
    await see(page.getByRole('list', { name: 'Sources' }), '25 days a year.')
    await see(page, 'report.pdf')
    expect(await page.getByRole('cell').allInnerTexts()).toEqual(['Basic', '25 [1]', 'Plus\nnew', '<br>'])
    expect(await page.locator('.markdown pre').innerText()).toBe('const a = 1 < 2\n')
    await see(page, '<b id="raw">raw</b>')
    expect((await page.locator('.conversation a').allInnerTexts()).sort()).toEqual(
      ['guide', 'Image: chart', 'Leave policy', 'Image logo', 'Open ticket', 'report.pdf'].sort(),
    )
    await page.getByRole('link', { name: next }).click()
    await page.getByRole('link', { name: 'History' }).waitFor()
  }
  await page.locator('.records').getByRole('cell', { name: 'Basic' }).waitFor()
  expect([...hosts]).toEqual(['127.0.0.1'])
})

test('a retry and a slow step say so, and Stop ends a hung model’s turn', async () => {
  const page = await stack.open()
  await page.clock.install()
  const retried = stack.answer('retry', { status: 500 }, { delayMs: HANGS })
  await say(page, 'retry')
  await see(page, 'Retrying, attempt 2')
  await retried.allAsked()
  await button(page, 'Stop').click()
  await page.getByText('Stopped', { exact: true }).waitFor()
  await waitFor(() => page.evaluate(`document.activeElement.ariaLabel === 'Message'`))

  stack.answer('again', { delayMs: HANGS })
  await say(page, 'again')
  await button(page, 'Stop').waitFor()
  await page.clock.fastForward(6000)
  await see(page, 'taking longer than usual')
})

test('Stop keeps the words that were shown, marked as stopped, also after a reload', async () => {
  const page = await stack.open()
  stack.answer('ramble', { text: 'First second', chunkDelayMs: HANGS })
  await say(page, 'ramble')
  await page.getByText('First', { exact: true }).waitFor()
  await button(page, 'Stop').click()
  await page.getByText('Stopped', { exact: true }).waitFor()
  expect(await transcript(page)).toEqual(['ramble', 'First'])
  await page.reload()
  await page.getByText('Stopped', { exact: true }).waitFor()
  expect(await transcript(page)).toEqual(['ramble', 'First'])
})

test('the answer after an approval is shown before the model has finished it', async () => {
  const page = await stack.open()
  stack.letEnd('streamed')
  await say(page, 'grant {"what":"streamed"}')
  await button(page, 'Approve').waitFor()
  stack.model.next({ text: 'Granted at last', chunkDelayMs: HANGS })
  await button(page, 'Approve').click()
  await page.getByText('Granted', { exact: true }).waitFor()
  await button(page, 'Stop').click()
  await page.getByText('Stopped', { exact: true }).waitFor()
})

test('cut-off and empty answers are marked', async () => {
  const page = await stack.open()
  stack.answer('long', { text: 'It begins and', fault: 'length' })
  stack.answer('nothing', { text: '' })
  await say(page, 'long')
  await page.getByText('Cut off', { exact: true }).waitFor()
  await say(page, 'nothing')
  await page.getByText('Empty answer', { exact: true }).waitFor()
})

test('a tool’s card can be read while its turn runs, and stays open', async () => {
  const page = await stack.open()
  stack.answer(
    'pay it',
    { text: 'Paying now.', toolCalls: [{ name: 'pay', input: { what: 'open' } }] },
    { text: 'Paid in full', chunkDelayMs: 100 },
  )
  await say(page, 'pay it')
  const card = page.getByRole('group', { name: 'Tool call pay' })
  await card.getByRole('button').click()
  await see(card, '"what": "open"')
  expect(await transcript(page)).toEqual(['pay it', 'Paying now.'])
  stack.letEnd('open')
  await see(page, 'Paid in full')
  await page.locator('[role=log][aria-busy=false]').waitFor()
  await see(card, '"done": "open"')
  expect(await transcript(page)).toEqual(['pay it', 'Paying now.', 'Paid in full'])
})
