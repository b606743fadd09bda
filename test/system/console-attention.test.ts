import type { Page } from 'playwright-core'
import { waitFor } from '../support/wait-for'
import { button, see } from './support/browser'
import { refreshUntil, say, startConsoleStack, useConsoleStack, type ConsoleStack } from './support/console-stack'

let stack: ConsoleStack
useConsoleStack(async () => (stack = await startConsoleStack('blob')))

const concern = (page: Page, name: string) => page.getByRole('article', { name })
const allSettled = (page: Page) => see(page, 'Nothing needs attention')

async function openAttention(threads: number) {
  await waitFor(async () => (await (await stack.host.get('/api/threads/attention')).json()).attention.length >= threads)
  return stack.open('attention')
}

test('after a kill during tools, the operator finds the unknown executions and settles them', async () => {
  const chat = await stack.open()
  await say(chat, 'pay {"what":"invoice"}')
  await stack.tell('second', 'pay {"what":"refund"}')
  await waitFor(() => stack.runsOf('invoice') && stack.runsOf('refund'))
  await see(chat.getByRole('group', { name: 'Tool call pay' }), 'Running')
  await stack.host.kill()
  await see(chat.getByRole('alert'), /connection was lost|did not answer/)
  await stack.startHostAgain()

  const page = await openAttention(2)
  const unknown = concern(page, 'Unknown execution')
  await button(unknown.filter({ hasText: 'invoice' }), 'Resolve…').click()
  await page.getByRole('textbox').fill('{"receipt": ')
  await button(page, 'Record result').click()
  await see(page.getByRole('alert'), 'not valid JSON')
  await page.getByRole('textbox').fill('{"receipt": "R-17"}')
  await button(page, 'Record result').click()
  await see(page, 'Resolved pay.')

  stack.letEnd('refund')
  const disable = (disabledTools: string[]) =>
    fetch(`${stack.host.url}/api/controls`, { method: 'PUT', body: JSON.stringify({ disabledTools }) })
  await disable(['PAY'])
  await button(unknown.filter({ hasText: 'refund' }), 'Resolve…').click()
  await page.getByRole('radio', { name: 'Run it again' }).check()
  await button(page, 'Run again').click()
  await see(page.getByRole('dialog'), '"pay" is disabled, so this call would not run.')
  await disable([])
  await button(page, 'Run again').click()
  await allSettled(page)
  await waitFor(() => stack.runsOf('refund') === 2)

  // The page that was open throughout has caught up without a reload.
  await see(chat, /Echo: .*R-17/s)
  expect(stack.runsOf('invoice')).toBe(1)
  await chat.getByRole('link', { name: 'Inspect thread' }).click()
  await see(chat.getByRole('list', { name: 'Timeline of turn 1' }), 'Takeover')
})

test('a waiting approval, an overdue operation and undelivered replies each have the action that settles them', async () => {
  stack.connector.intercept = ({ conversationId, activity }) =>
    conversationId.startsWith('refused') && activity?.type === 'message' ? { status: 400 } : undefined
  await Promise.all([
    stack.tell('asks', 'grant {"what":"payroll"}'),
    stack.tell('orders', 'order {"what":"laptop"}'),
    stack.tell('refused-1', '/count'),
    stack.tell('refused-2', '/count'),
  ])
  const page = await openAttention(4)
  stack.connector.intercept = undefined

  const kinds = ['Undelivered reply', 'Undelivered reply', 'Overdue operation', 'Waiting approval']
  await see(page, 'Overdue operation')
  expect(await page.locator('article .badge').allInnerTexts()).toEqual(kinds)
  await see(concern(page, 'Undelivered reply'), 'Counted 1')

  const approval = concern(page, 'Waiting approval')
  await see(approval, 'Only those who were asked can approve')
  expect(await button(approval, 'Approve').count()).toBe(0)
  await button(approval, 'Deny').click()

  await button(concern(page, 'Overdue operation'), 'Resolve…').click()
  await page.getByRole('radio', { name: 'It did not take effect' }).check()
  await page.getByRole('textbox').fill('Out of stock')
  await button(page, 'Record failure').click()

  const card = (conversationId: string) => page.locator('section', { hasText: conversationId })
  await button(card('refused-1'), 'Send again').click()
  await see(page, 'The reply was delivered.')
  await button(card('refused-2'), 'Dismiss…').click()
  await button(page, 'Dismiss reply').click()
  await allSettled(page)

  await waitFor(() => stack.connector.texts('orders').some((text) => text.includes('Out of stock')))
  await stack.connector.waitForMessages('refused-1')
  expect(stack.connector.texts('refused-1')).toEqual(['Counted 1'])
  expect(stack.connector.texts('refused-2')).toEqual([])
  expect(stack.runsOf('payroll')).toBe(0)
})

test('a reply that the channel refuses again is said to be refused, and never looks settled', async () => {
  stack.connector.intercept = ({ activity }) => (activity?.type === 'message' ? { status: 400 } : undefined)
  await stack.tell('still-refused', '/count')
  const page = await openAttention(1)
  await button(page, 'Send again').click()
  await see(page, 'The channel refused the reply again')
  await refreshUntil(page, () => concern(page, 'Undelivered reply').count())
  expect(await page.locator('.badge.good').count()).toBe(0)
  stack.connector.intercept = undefined
  await button(concern(page, 'Undelivered reply'), 'Send again').click()
  await see(page, 'The reply was delivered.')
})

test('a dialog whose concern is settled elsewhere keeps its text and its buttons, and is refused', async () => {
  await stack.tell('elsewhere', 'order {"what":"chair"}')
  const page = await openAttention(1)
  await button(page, 'Resolve…').click()
  const dialog = page.getByRole('dialog')
  await dialog.getByRole('textbox').fill('Mine')
  const [{ concerns }] = (await (await stack.host.get('/api/threads/attention')).json()).attention
  await stack.host.post(`/api/operations/${concerns[0].execution.operationId}`, { result: 'Theirs' })
  await refreshUntil(page, () => page.getByText('Nothing needs attention').count())

  expect(await dialog.getByRole('textbox').inputValue()).toBe('Mine')
  await button(dialog, 'Record result').click()
  await see(dialog, 'This execution is completed.')
  await button(dialog, 'Close').click()
  await dialog.waitFor({ state: 'detached' })
})

test('a dialog whose call has run again and become unknown again is refused, until it is opened anew', async () => {
  const unknownCall = async () => {
    const { attention } = await (await stack.host.get('/api/threads/attention')).json()
    return attention.flatMap(({ concerns }) => concerns).find(({ kind }) => kind === 'unknownExecution')?.execution
  }
  async function killInRun(count: number) {
    await waitFor(() => stack.runsOf('rent') === count)
    await stack.host.kill()
    await stack.startHostAgain()
    return waitFor(unknownCall)
  }
  await stack.tell('twice', 'pay {"what":"rent"}')
  const { threadId, id } = await killInRun(1)
  const page = await openAttention(1)
  const dialog = page.getByRole('dialog')
  async function enterFailure() {
    await button(page, 'Resolve…').click()
    await dialog.getByRole('radio', { name: 'It did not take effect' }).check()
    await dialog.getByRole('textbox').fill('Not in the books')
  }
  await enterFailure()

  // Another operator runs it again, so what this one has found out is no longer the whole truth.
  await stack.host.post(`/api/threads/${threadId}/executions/${id}/resolve`, { retry: true })
  const second = await killInRun(2)
  let isListed = false
  void page
    .waitForResponse(async (got) => got.url().includes('/attention') && (await got.text()).includes(second.updatedAt))
    .then(() => (isListed = true))
  await refreshUntil(page, async () => isListed)
  await button(dialog, 'Record failure').click()
  await see(dialog, 'This execution has changed since it was shown. Nothing was done.')
  expect(await unknownCall()).toEqual(second)

  await button(dialog, 'Close').click()
  await enterFailure()
  await button(dialog, 'Record failure').click()
  await allSettled(page)
  await waitFor(() => stack.connector.texts('twice').some((text) => text.includes('Not in the books')))
})

test('a refresh moves no button under the pointer, and the focus stays in the list after an action', async () => {
  for (const id of ['older', 'newer']) await stack.tell(id, `grant {"what":"${id}"}`)
  const page = await openAttention(2)
  const deny = (id: string) => button(concern(page, 'Waiting approval').filter({ hasText: id }), 'Deny')
  await deny('newer').hover()
  const place = await deny('newer').boundingBox()

  const [{ thread, concerns }] = (await (await stack.host.get('/api/threads/attention')).json()).attention
  expect(thread.conversationId).toBe('older')
  await stack.host.post(`/api/threads/${thread.id}/executions/${concerns[0].execution.id}/decide`, { approved: false })
  await stack.tell('urgent', 'order {"what":"desk"}')
  await waitFor(async () => (await stack.threadOf('urgent')).status === 'trouble')
  await refreshUntil(page, () => concern(page, 'Overdue operation').count())
  await see(page, 'No longer listed')
  expect(await deny('newer').boundingBox()).toEqual(place)

  await page.mouse.move(0, 0)
  await waitFor(
    async () => String(await page.locator('article .badge').allInnerTexts()) === 'Overdue operation,Waiting approval',
  )
  await deny('newer').press('Enter')
  await waitFor(() => page.evaluate(`document.activeElement.matches('.steady')`))
  await button(page, 'Resolve…').click()
  await page.getByRole('textbox').fill('Delivered')
  await button(page, 'Record result').click()
  await allSettled(page)
  await waitFor(() => page.evaluate(`document.activeElement.matches('main')`))
})

test('a blocked thread is offered only the repairs that help, with what they lose, and the message that waited gets its turn', async () => {
  const threads = ['rolled', 'reset']
  for (const text of ['/count', '/money']) await Promise.all(threads.map((id) => stack.tell(id, text)))
  for (const id of threads) await waitFor(async () => (await stack.threadOf(id)).status === 'idle')
  await stack.tell('interrupted', '/count')
  await stack.connector.waitForMessages('interrupted')
  const saving = stack.answer('save it', { toolCalls: [{ name: 'save', input: { what: 'x' } }] }, { delayMs: 600_000 })
  const interrupted = stack.tell('interrupted', 'save it').catch(() => undefined)
  await saving.allAsked()
  await stack.host.kill()
  await interrupted
  await stack.startHostAgain({ WITHOUT_MONEY: '1' })
  await Promise.all(threads.map((id) => stack.tell(id, '/count')))

  const page = await openAttention(3)
  const turn = concern(page, 'Blocked turn')
  await see(turn, 'in the interrupted turn 2. Checkpoint 1 is healthy.')
  expect(await turn.getByRole('button').allInnerTexts()).toEqual(['Discard changes…'])
  await button(turn, 'Discard changes…').click()
  await button(page, 'Discard changes').click()
  await see(page, 'The thread will go on.')
  await stack.tell('interrupted', '/count')
  threads.push('interrupted')

  await see(concern(page, 'Blocked checkpoint'), 'test.Money')
  const card = (id: string) => page.locator('section', { has: page.getByText(id, { exact: true }) })
  expect(await card('rolled').getByRole('button').allInnerTexts()).toEqual(['Roll back…', 'Reset state…'])
  const { id } = await stack.threadOf('rolled')
  const [{ fingerprint }] = (await (await stack.host.get(`/api/threads/${id}`)).json()).concerns
  const unblock = async (repair: string, shown?: string) =>
    (await stack.host.post(`/api/threads/${id}/unblock`, { repair, shown })).status
  expect([
    await unblock('resetState'),
    await unblock('resetState', 'older'),
    await unblock('discardChanges', fingerprint),
  ]).toEqual([400, 409, 400])
  await button(card('rolled'), 'Roll back…').click()
  await see(page.getByRole('dialog'), 'state.money')
  expect(await page.getByRole('dialog').getByText('state.count').count()).toBe(0)
  await button(page, 'Delete checkpoint').click()
  await button(card('reset'), 'Reset state…').click()
  await see(page.getByRole('dialog'), 'state.count')
  await button(page, 'Reset state').click()
  await allSettled(page)

  const counts = (id: string) => stack.connector.texts(id).filter((text) => text.startsWith('Counted'))
  await waitFor(() => threads.every((id) => counts(id).length === 2))
  expect(threads.map(counts)).toEqual([
    ['Counted 1', 'Counted 2'],
    ['Counted 1', 'Counted 1'],
    ['Counted 1', 'Counted 2'],
  ])
})

test('Reset state is refused once the thread has been mended, and its state stays', async () => {
  const restart = async (settings?: object) => {
    await waitFor(async () => (await stack.threadOf('mended')).status !== 'running')
    await stack.host.kill()
    await stack.startHostAgain(settings)
  }
  await stack.tell('mended', '/count')
  await restart()
  await stack.tell('mended', '/money')
  await restart({ WITHOUT_MONEY: '1' })
  await stack.tell('mended', '/count')
  const page = await openAttention(1)
  await button(page, 'Reset state…').click()
  await see(page.getByRole('dialog'), 'state.count')

  await restart()
  await waitFor(() => stack.connector.texts('mended').includes('Counted 2'))
  await button(page, 'Reset state').click()
  await see(page.getByRole('dialog'), 'has been mended, or has changed, since it was shown. Nothing was done.')
  await stack.tell('mended', '/count')
  await waitFor(() => stack.connector.texts('mended').includes('Counted 3'))
})

test('a held turn shows as delayed, and one whose hold ran out is run again', async () => {
  stack.answer('held', { status: 429, retryAfterSeconds: 120 })
  const chat = await stack.open()
  await say(chat, 'held')
  await see(chat, 'The answer is delayed')
  await see(await stack.open('threads'), 'Delayed: model')
  await button(chat, 'Stop').click()

  stack.answer('too late', { status: 429, retryAfterSeconds: 7200 })
  await stack.tell('unanswered', 'too late')
  const page = await openAttention(1)
  await button(concern(page, 'Unanswered turn').filter({ hasText: 'too late' }), 'Run again').click()
  await waitFor(() => stack.connector.texts('unanswered').includes('Echo: too late'))
})
