import { readFileSync } from 'node:fs'
import { z } from 'zod'
import { fieldsOfSchema } from '../../src/agent/forms/check-values'
import { readValues } from '../../src/agent/forms/typed-values'
import { approvalCards } from '../../src/frontends/bot/approvals/approval-card'
import { approvalRequest as request } from '../support/approval-request'
import { startBrowser } from './support/browser'

test("Microsoft's renderer takes the cards, keeps users' text as text, and shows the reader's own time", async () => {
  const note = '[Click](https://a.example) **bold** <img src=x> {{DATE(2030-01-01T00:00:00Z)}}'
  const input = {
    order: '88',
    amount: 12.5,
    reason: '[Click](https://a.example) **now**',
    note,
    to: { iban: 'NO93'.repeat(30), key: 'a_1*'.repeat(20), tags: ['a', ''] },
  }
  const summary = 'Refund _12.50_ to Ann.'
  const cards = [
    ...approvalCards(request(input, { summary, approvalsNeeded: 2, approvalsGiven: 1, repeatsUnknown: true }), true),
    ...approvalCards(request({}), false),
    ...approvalCards(
      request({ order: 88 }, { summary, outcome: { decision: 'approved', by: [{ id: 'b', name: 'Bo' }] } }),
      true,
    ),
  ]
  const browser = await startBrowser()
  try {
    const page = await browser.open('about:blank', {
      timezoneId: 'Asia/Tokyo',
      locale: 'en-GB',
      viewport: { width: 420, height: 900 },
    })
    await page.addScriptTag({
      content: readFileSync(require.resolve('adaptivecards/dist/adaptivecards.min.js'), 'utf8'),
    })
    const faults = await page.evaluate(`${JSON.stringify(cards)}.flatMap((json) => {
      const [card, context] = [new AdaptiveCards.AdaptiveCard(), new AdaptiveCards.SerializationContext()]
      // Shows whatever a client would read as Markdown.
      AdaptiveCards.AdaptiveCard.onProcessMarkdown = (text, result) => Object.assign(result, { didProcess: true, outputHtml: '<q>' + text + '</q>' })
      card.parse(json, context)
      document.body.append(card.render(), document.createElement('hr'))
      const parsing = Array.from({ length: context.eventCount }, (_, index) => context.getEventAt(index))
      return [...parsing, ...card.validateProperties().validationEvents].map(({ message }) => message)
    })`)
    if (process.env.CARD_PICTURE) await page.screenshot({ path: process.env.CARD_PICTURE, fullPage: true })
    expect([faults, browser.faults]).toEqual([[], []])
    const text = await page.innerText('body')
    expect(text).toMatch(
      /Refund _12\.50_ to Ann\.\s+order\s+"88"\s+amount\s+12\.5\s+reason\s+\[Click\]\(https:\/\/a\.example\) \*\*now\*\*/,
    )
    expect(text).toContain('Approved by Bo.')
    const expiry = expect.stringMatching(/^Expires .*2027 at (18|6):00/)
    expect(await page.locator('q').allInnerTexts()).toEqual([input.to.iban, expiry, expiry])
    expect(text.replace(/\s/g, '')).toContain(input.to.key)
    expect(await page.getByRole('button').allInnerTexts()).toEqual(['Approve', 'Deny', 'Approve', 'Deny'])
    expect(await page.locator('a, img').count()).toBe(0)
    // Nothing is cut off at the edge of a narrow window.
    expect(
      await page.evaluate(
        `[...document.querySelectorAll('body *')].filter((one) => one.scrollWidth > one.clientWidth + 1 && one.clientWidth).length`,
      ),
    ).toBe(0)
  } finally {
    await browser.stop()
  }
})

test("Microsoft's renderer takes a form, and what it submits is read as the schema's values", async () => {
  const schema = z.object({
    laptop: z.enum(['13', '15']),
    budget: z.number().describe('Budget in euros'),
    startDate: z.iso.date(),
    extras: z.array(z.enum(['Dock', 'Screen'])),
    remote: z.boolean(),
    note: z.string().optional(),
  })
  const fields = await fieldsOfSchema('Form', schema)
  const form = request(null, { form: { text: 'What does **Kim** need?' }, fields, requestedBy: undefined })
  const refused = { typed: { laptop: '15', budget: '9000' }, problems: { budget: 'That is over the limit.' } }
  const editable = request(
    { cents: 9000 },
    { fields: [{ kind: 'number', name: 'cents', label: 'cents', value: 9000 }] },
  )
  const cards = [...approvalCards(form, false, undefined, refused), ...approvalCards(editable, true)]
  const browser = await startBrowser()
  try {
    const page = await browser.open('about:blank', { viewport: { width: 420, height: 900 } })
    await page.addScriptTag({
      content: readFileSync(require.resolve('adaptivecards/dist/adaptivecards.min.js'), 'utf8'),
    })
    const faults = await page.evaluate(`${JSON.stringify(cards)}.flatMap((json) => {
      const [card, context] = [new AdaptiveCards.AdaptiveCard(), new AdaptiveCards.SerializationContext()]
      AdaptiveCards.AdaptiveCard.onProcessMarkdown = (text, result) => (result.didProcess = false)
      card.onExecuteAction = (action) => (window.sent = action.data)
      card.parse(json, context)
      document.body.append(card.render(), document.createElement('hr'))
      const parsing = Array.from({ length: context.eventCount }, (_, index) => context.getEventAt(index))
      return [...parsing, ...card.validateProperties().validationEvents].map(({ message }) => message)
    })`)
    expect([faults, browser.faults]).toEqual([[], []])
    await page.locator('input[type=number]').first().fill('900.5')
    await page.locator('input[type=date]').fill('2027-03-01')
    for (const box of await page.locator('input[type=checkbox]').all()) await box.check()
    if (process.env.FORM_PICTURE) await page.screenshot({ path: process.env.FORM_PICTURE, fullPage: true })
    await page.getByRole('button', { name: 'Submit' }).click()
    const { turnkeep, ...typed } = (await page.evaluate('window.sent')) as Record<string, unknown>
    expect(turnkeep).toEqual({ action: 'submit', threadId: 't', executionId: 'e' })
    expect(readValues(fields, typed, '')).toEqual({
      values: { laptop: '15', budget: 900.5, startDate: '2027-03-01', extras: ['Dock', 'Screen'], remote: true },
      problems: {},
    })
  } finally {
    await browser.stop()
  }
})
