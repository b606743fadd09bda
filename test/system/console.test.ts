import { readFileSync } from 'node:fs'
import { sendJson, startJsonServer } from '../support/json-server'
import { waitFor } from '../support/wait-for'
import { button, see } from './support/browser'
import { say, startConsoleStack, type ConsoleStack } from './support/console-stack'

let stack: ConsoleStack
beforeAll(async () => void (stack = await startConsoleStack('memory')))
afterAll(() => stack?.stop())
afterEach(async () => {
  await stack.browser.closePages()
  expect(stack.browser.faults.splice(0)).toEqual([])
})

describe('chat', () => {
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
    stack.model.next({ text: 'First second', chunkDelayMs: 600_000 })
    await say(page, 'hello')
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
    await say(page, '/count')
    await see(page, 'Counted 1')
    expect(await page.getByText('Counted 2').count()).toBe(0)
  })

  test('sends a message again after its answer was lost, without a second turn', async () => {
    const page = await stack.open()
    await page.route('**/v1/responses', (route) => route.fetch().then(() => route.abort()), { times: 1 })
    stack.letEnd('once')
    await say(page, 'pay {"what":"once"}')
    await button(page.getByRole('alert'), 'Try again').click()
    await see(page, 'Result: {"done":"once"}')
    expect(stack.runsOf('once')).toBe(1)
  })
})

describe('threads', () => {
  test('are found by conversation id, by user, and by a pasted failure message', async () => {
    const conversation = '19:a b&c#d@thread.tacv2;messageid=1'
    await stack.tell(conversation, '/fail', { from: { id: '29:finder', name: 'Finder' } })
    await stack.tell('other', 'hello')
    const [failure] = await stack.connector.waitForMessages(conversation)

    const page = await stack.open('threads')
    const rows = page.locator('tbody tr')
    const find = async (text: string) => {
      await page.getByRole('searchbox').fill(text)
      await page.keyboard.press('Enter')
    }
    for (const text of [` ${conversation} `, '29:finder', failure.text]) {
      await find('nobody')
      await see(page, 'No thread matches')
      await find(text)
      await see(rows, 'In trouble')
      expect(await rows.allInnerTexts()).toEqual([expect.stringContaining(conversation)])
    }
    await rows.getByRole('link').press('Enter')
    await see(page.locator('section[aria-current=true]'), 'Failed')
  })

  test('a long one loads its earlier turns on request, and a linked turn at once', async () => {
    for (let n = 0; n < 23; n++) await stack.tell('long', '/count')
    await stack.connector.waitForMessages('long', 23)
    const page = await stack.open(`threads/${(await stack.threadOf('long')).id}?turn=1`)
    await see(page.locator('section[aria-current=true]'), 'Counted 1')
    expect(await page.getByRole('heading', { name: /^Turn/ }).count()).toBe(21)
    await button(page, 'Show earlier turns').click()
    await page.getByText('Counted 2', { exact: true }).waitFor()
    expect(await page.getByRole('heading', { name: /^Turn/ }).allInnerTexts()).toEqual(
      Array.from({ length: 23 }, (_, n) => `Turn ${23 - n}`),
    )
  })

  test('are paged', async () => {
    await Promise.all(
      Array.from({ length: 26 }, (_, n) => stack.tell(`paged-${n}`, '/count', { from: { id: 'many' } })),
    )
    const page = await stack.open('threads?q=many')
    const ids = page.locator('tbody code')
    await see(page, 'Page 1')
    const first = await ids.allInnerTexts()
    await button(page, 'Next').click()
    await waitFor(async () => (await ids.count()) === 1)
    expect(new Set([...first, ...(await ids.allInnerTexts())]).size).toBe(26)
  })

  test('one thread updates live, shows what changed in its state, and is exported and erased', async () => {
    await stack.tell('live', '/count')
    const { id } = await stack.threadOf('live')
    const page = await stack.open(`threads/${id}`)
    await see(page, 'Counted 1')

    stack.model.next({ status: 500 })
    await stack.tell('live', 'echo {"what":"x"}')
    const timeline = page.getByRole('list', { name: 'Timeline of turn 2' })
    for (const bar of ['Model retry', /\d+ in, \d+ out/, 'echo', 'Delivery']) await see(timeline, bar)

    await stack.tell('live', '/count')
    await see(page, 'Counted 2')
    await page.getByRole('link', { name: 'Checkpoints' }).click()
    const changes = page.getByRole('region', { name: 'Checkpoint 3' }).getByRole('listitem')
    expect((await changes.innerText()).replace(/\s+/g, ' ')).toBe('state.count − 1 + 2')

    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Export').click()])
    expect(readFileSync(await download.path(), 'utf8')).toContain('Counted 2')

    // Enter, with nothing chosen, must not erase.
    await button(page, 'Erase…').press('Enter')
    await page.getByRole('dialog').waitFor()
    await page.keyboard.press('Enter')
    await page.getByRole('dialog').waitFor({ state: 'hidden' })
    expect(await stack.threadOf('live')).toBeDefined()
    await button(page, 'Erase…').click()
    await button(page, 'Erase thread').click()
    await see(page, 'Erased the thread.')
    expect(await stack.threadOf('live')).toBeUndefined()
  })
})

describe('the browser', () => {
  test('shows markup from users, models and tools as typed, and fits it in a narrow window', async () => {
    const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>**b**&amp;${'w'.repeat(200)}`
    await stack.tell(markup, `echo ${JSON.stringify({ what: markup })}`, { from: { id: 'marked', name: markup } })
    const { id } = await stack.threadOf(markup)
    const page = await stack.open('', { viewport: { width: 360, height: 700 } })
    await say(page, markup)
    await page.getByText(markup, { exact: true }).waitFor()
    await page.getByText(`Echo: ${markup}`, { exact: true }).waitFor()

    for (const [place, landmark] of [
      ['chat', 'Inspect thread'],
      ['threads?q=marked', 'Last activity'],
      [`threads/${id}`, 'Result: '],
      [`threads/${id}/history`, 'tool-result'],
    ]) {
      await page.goto(`${stack.host.url}/api/console#/${place}`)
      await see(page, landmark)
      await see(page, markup)
      expect(await page.locator('body :is(img, script)').count()).toBe(0)
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360)
    }
    const { headers } = await stack.host.get('/api/console')
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';.*ancestors 'none'/)
    await expect(page.evaluate(`document.body.innerHTML = '<b>x</b>'`)).rejects.toThrow('TrustedHTML')
    stack.browser.faults.length = 0
  })

  test('asks for each function’s key, and keeps it for the tab alone', async () => {
    const page = await stack.browser.open('about:blank')
    // On Azure the platform checks keys. The local host has none.
    await page.context().route(/\/api\/(threads|v1)/, (route) => {
      const wanted = route.request().url().includes('/v1/') ? 'responses-key' : 'threads-key'
      return route.request().headers()['x-functions-key'] === wanted ? route.continue() : route.fulfill({ status: 401 })
    })
    const enter = async (key: string) => {
      await page.getByRole('dialog').getByLabel('Key').fill(key)
      await page.keyboard.press('Enter')
    }
    await page.goto(`${stack.host.url}/api/console/#/threads?q=nobody`)
    await button(page, 'Cancel').click()
    await button(page, 'Enter key').click()
    await enter('wrong')
    await see(page, 'That key was refused.')
    await enter(' threads-key ')
    await see(page, 'No thread matches')

    await page.reload()
    await page.getByRole('link', { name: 'Chat' }).click()
    await say(page, 'hello')
    await see(page.getByRole('dialog'), 'responses')
    await enter('responses-key')
    await see(page, 'Echo: hello')
    expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] })

    const otherTab = await page.context().newPage()
    await otherTab.goto(page.url())
    await see(otherTab, 'Enter a key')
    await button(page, 'Forget key').click()
    await see(page, 'Enter a key')
  })

  test('lets no other website read, drive or frame the local host', async () => {
    await stack.tell('private', '/count')
    const { id } = await stack.threadOf('private')
    const site = await startJsonServer((_body, _request, response) => sendJson(response, 200, {}))
    try {
      const page = await stack.browser.open(site.url)
      const api = `${stack.host.url}/api`
      const body = JSON.stringify(stack.connector.activity('forged', '/count'))
      const attempt = (url: string, init: object) =>
        page.evaluate(`fetch(${JSON.stringify(url)}, ${JSON.stringify(init)}).then((r) => r.type, () => 'blocked')`)

      expect(await attempt(`${api}/threads`, {})).toBe('blocked')
      expect(await attempt(`${api}/threads/${id}`, { method: 'DELETE' })).toBe('blocked')
      // The browser sends this one without asking first, so the host itself must refuse it.
      const answer = page.waitForResponse(`${api}/messages`)
      await attempt(`${api}/messages`, { method: 'POST', mode: 'no-cors', body })
      expect((await answer).status()).toBe(403)
      expect(await stack.threadOf('forged')).toBeUndefined()
      expect(await stack.threadOf('private')).toBeDefined()

      await page.setContent(`<iframe src="${api}/console"></iframe>`)
      expect(await page.frameLocator('iframe').getByRole('navigation').count()).toBe(0)
      stack.browser.faults.length = 0

      const rebound = await page.goto(`${api.replace('127.0.0.1', 'rebound.test')}/threads`)
      expect(rebound.status()).toBe(403)
    } finally {
      await site.stop()
    }
  })
})
