import { readFileSync } from 'node:fs'
import type { Locator } from 'playwright-core'
import { sendJson, startJsonServer } from '../support/json-server'
import { waitFor } from '../support/wait-for'
import { button, see } from './support/browser'
import { refreshUntil, say, startConsoleStack, useConsoleStack, type ConsoleStack } from './support/console-stack'

let stack: ConsoleStack
useConsoleStack(async () => (stack = await startConsoleStack('memory')))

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
    for (let n = 0; n < 33; n++) await stack.tell('long', '/count')
    await stack.connector.waitForMessages('long', 33)
    const page = await stack.open(`threads/${(await stack.threadOf('long')).id}?turn=1`)
    await see(page.locator('section[aria-current=true]'), 'Counted 1')
    expect(await page.getByRole('heading', { name: /^Turn/ }).count()).toBe(30)
    await see(page, 'Turns 11 to 13 are skipped here')
    await button(page, 'Show earlier turns').click()
    await page.getByText('Counted 11', { exact: true }).waitFor()
    expect(await page.getByRole('heading', { name: /^Turn/ }).allInnerTexts()).toEqual(
      Array.from({ length: 33 }, (_, n) => `Turn ${33 - n}`),
    )
  })

  test('a link to a turn that is taller than the window shows its beginning', async () => {
    stack.answer('tall', 'A line\n\n'.repeat(80))
    await stack.tell('tall', 'tall')
    await stack.connector.waitForMessages('tall')
    const page = await stack.open(`threads/${(await stack.threadOf('tall')).id}?turn=1`)
    await waitFor(() => page.evaluate('scrollY > 0'))
    const top = await page.getByRole('banner').boundingBox()
    expect((await page.getByRole('heading', { name: 'Turn 1' }).boundingBox()).y).toBeGreaterThan(top.height)
  })

  test('are paged', async () => {
    await Promise.all(
      Array.from({ length: 26 }, (_, n) => stack.tell(`paged-${n}`, '/count', { from: { id: 'many' } })),
    )
    await waitFor(async () => {
      const paged = (await stack.threads()).filter(({ user }) => user?.id === 'many')
      return paged.filter(({ status }) => status === 'idle').length === 26
    })
    const page = await stack.open('threads?q=many')
    const ids = page.locator('tbody code')
    await see(page, 'Page 1')
    const first = await ids.allInnerTexts()
    await button(page, 'Next').click()
    await waitFor(async () => (await ids.count()) === 1)
    const second = await ids.allInnerTexts()
    expect(new Set([...first, ...second]).size).toBe(26)

    for (const back of [() => page.goBack(), () => page.getByRole('link', { name: '← Threads' }).click()]) {
      await page.locator('tbody').getByRole('link').click()
      await see(page, 'Counted 1')
      await back()
      await page.reload()
      await see(page.locator('tbody'), second[0].trim())
      expect(await page.getByRole('searchbox').inputValue()).toBe('many')
    }
  })

  test('are found by any word of a name or title, and by status, and groups are told apart', async () => {
    await stack.tell('ines', '/count', { from: { id: 'i', name: 'Inês Åberg' } })
    await stack.connector.waitForMessages('ines')
    await stack.tell('olaf', '/fail', { from: { id: 'o', name: 'Olaf Åberg' } })
    for (const [id, name] of [['g1', 'Payroll team'], ['g2'], ['g3']]) {
      await stack.tell(id, '/count', { conversation: { id, name, isGroup: true } })
    }
    for (const id of ['olaf', 'g1', 'g2', 'g3']) await stack.connector.waitForMessages(id)
    const page = await stack.open('threads')
    const names = async (...wanted: string[]) =>
      waitFor(async () => String(await page.locator('tbody a').allInnerTexts()) === String(wanted))
    await see(page, 'Payroll team')
    expect(new Set(await page.getByRole('link', { name: /^Group / }).allInnerTexts()).size).toBe(2)
    await page.getByRole('searchbox').fill('ÅBER')
    await page.keyboard.press('Enter')
    await names('Olaf Åberg', 'Inês Åberg')
    await page.getByLabel('Status').selectOption('In trouble')
    await names('Olaf Åberg')
    await page.goBack()
    await names('Olaf Åberg', 'Inês Åberg')
    await page.getByRole('searchbox').fill('team')
    await page.keyboard.press('Enter')
    await names('Payroll team')
  })

  test('keep their rows while the pointer is over the list', async () => {
    const tell = (id: string) => stack.tell(id, '/count', { from: { id, name: `Steady ${id}` } })
    for (const id of ['Ada', 'Bo']) await tell(id).then(() => stack.connector.waitForMessages(id))
    const page = await stack.open('threads?q=steady')
    const rows = page.locator('tbody a')
    await refreshUntil(page, async () => String(await rows.allInnerTexts()) === 'Steady Bo,Steady Ada')
    await rows.first().hover()
    await tell('Ada')
    await refreshUntil(page, () => page.getByText('The order has changed').isVisible())
    expect(await rows.allInnerTexts()).toEqual(['Steady Bo', 'Steady Ada'])
    await page.mouse.move(0, 0)
    await waitFor(async () => String(await rows.allInnerTexts()) === 'Steady Ada,Steady Bo')
  })

  test('a turn or a concern that comes or goes moves nothing under the pointer', async () => {
    await stack.tell('pointed', 'grant {"what":"first"}')
    await stack.connector.waitForMessages('pointed')
    const { id } = await stack.threadOf('pointed')
    const page = await stack.open(`threads/${id}`)
    const concerns = page.getByRole('article')
    await concerns.waitFor()
    const call = page.getByRole('region', { name: 'Turn 1' }).getByRole('button', { name: /grant/ })
    const staysThrough = async (control: Locator, change: () => Promise<unknown>) => {
      await control.hover()
      const { y } = await control.boundingBox()
      await change()
      expect(Math.abs((await control.boundingBox()).y - y)).toBeLessThan(2)
    }

    await staysThrough(page.getByRole('link', { name: 'History' }), async () => {
      const {
        concerns: [{ execution }],
      } = await (await stack.host.get(`/api/threads/${id}`)).json()
      await stack.host.post(`/api/threads/${id}/executions/${execution.id}/decide`, { approved: false })
      await concerns.waitFor({ state: 'detached' })
    })
    await page.mouse.move(0, 0)
    await staysThrough(call, async () => {
      await stack.tell('pointed', 'grant {"what":"second"}')
      await concerns.waitFor()
      await see(page, 'Turn 3')
    })
  })

  test('a turn has a bar for a failed call, its tools as they stood, and links to its checkpoint and child', async () => {
    stack.answer('refused', { status: 400, delayMs: 1000 })
    for (const text of ['refused', 'grant {"what":"then"}', 'research {"task":"tides"}'])
      await stack.tell('truth', text)
    const { id } = await stack.threadOf('truth')
    const page = await stack.open(`threads/${id}`)
    const turn = (n: number) => page.getByRole('region', { name: `Turn ${n}`, exact: true })
    await see(turn(1).getByRole('listitem').filter({ hasText: 'Model failed' }), /^\d+\.\d s$/)

    await see(turn(3), 'Result: ')
    await button(page, 'Deny').click()
    await see(turn(4), 'Denied')
    expect(await turn(2).getByRole('group').innerText()).toMatch(/Needs approval$/)

    await turn(2).getByRole('link', { name: 'Checkpoint' }).click()
    await see(page, 'From turn 2 back')
    expect(await page.getByRole('heading', { name: /^Checkpoint/ }).allInnerTexts()).toEqual([
      'Checkpoint 2',
      'Checkpoint 1',
    ])
    await page.goBack()
    await turn(3).getByRole('link', { name: 'Child thread' }).click()
    await page.getByRole('heading', { name: 'Sub-agent research' }).waitFor()
    await page.getByRole('link', { name: 'Turn 3 of its parent' }).waitFor()
  })

  test('an operator stops a turn, and one that was stopped while it waited is marked as skipped', async () => {
    const hanging = stack.answer('hangs', { delayMs: 600_000 })
    const create = async (fields: object) =>
      (await stack.host.post('/api/v1/responses', { background: true, ...fields })).json()
    const first = await create({ input: 'hangs' })
    await hanging.allAsked()
    const second = await create({ input: 'waits', previous_response_id: first.id })
    await stack.host.post(`/api/v1/responses/${second.id}/cancel`)
    const page = await stack.open(`threads/${first.thread_id}`)
    await button(page, 'Stop turn').click()
    await see(page.getByRole('region', { name: 'Turn 1' }), 'Stopped by an operator')
    await see(page.getByRole('region', { name: 'Turn 2' }), 'Skipped')
  })

  test('an erasure that has begun cannot be cancelled, and a request that hangs times out', async () => {
    await stack.tell('slow', '/count')
    const { id } = await stack.threadOf('slow')
    const page = await stack.open(`threads/${id}`)
    await page.clock.install()
    await button(page, 'Erase…').click()
    await page.route('**/api/threads**/*', () => undefined)
    await button(page, 'Erase thread').click()
    const dialog = page.getByRole('dialog')
    await see(dialog, 'Working…')
    await page.keyboard.press('Escape')
    expect(await dialog.getByRole('button').allInnerTexts()).toEqual(['Erase thread'])

    await page.clock.fastForward(121_000)
    await see(dialog, 'timed out after 120 seconds. It may still take effect.')
    expect(await dialog.getByRole('button').allInnerTexts()).toEqual(['Close', 'Erase thread'])
    await button(dialog, 'Close').click()
    await page.getByRole('link', { name: 'Needs attention' }).click()
    await waitFor(
      async () => (await page.clock.fastForward(16_000), page.getByText('timed out after 15 seconds.').count()),
    )
  })

  test('one thread updates live, shows what changed in its state, and is exported and erased', async () => {
    await stack.tell('live', '/count')
    const { id } = await stack.threadOf('live')
    const page = await stack.open(`threads/${id}`)
    await see(page, 'Counted 1')

    stack.answer('echo {"what":"x"}', { status: 500 })
    await stack.tell('live', 'echo {"what":"x"}')
    const timeline = page.getByRole('list', { name: 'Timeline of turn 2' })
    for (const bar of ['Model failed', 'Model retry', /\d+ in, \d+ out/, 'echo', 'Delivery']) await see(timeline, bar)
    const reason = timeline.getByText('Scripted failure 500')
    expect(await reason.evaluate(({ parentElement: row }) => row.scrollWidth <= row.clientWidth)).toBe(true)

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
    const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>${'w'.repeat(200)}`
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
