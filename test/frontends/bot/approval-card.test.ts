import { readFileSync } from 'node:fs'
import fc from 'fast-check'
import { approvalCards } from '../../../src/frontends/bot/approvals/approval-card'
import { fieldsOf } from '../../../src/frontends/bot/approvals/argument-fields'
import { startBrowser } from '../../system/support/browser'

const request = (input, more = {}) => ({
  ...{ kind: 'approval' as const, threadId: 't', executionId: 'e', toolName: 'refund', displayName: 'Refund an order' },
  ...{ input, requestedBy: { id: 'u', name: '**Ann**' }, expiresAt: '2027-01-05T09:00:00.123Z', ...more },
})

test('the fields give back exactly the arguments, and hold nothing that a client would act on or hide', () => {
  const tricky = fc.constantFrom(
    '',
    ' a',
    '5',
    'null',
    '"a"',
    'a.b',
    '{{x}}',
    '${x}',
    'a\nb',
    'a  b',
    '\u202e',
    '\ud800',
    'ok',
  )
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      tricky,
      fc.jsonValue({ maxDepth: 1 }),
      fc.array(tie('value')),
      fc.dictionary(tricky, tie('value')),
    ),
  }))
  const property = fc.property(fc.dictionary(tricky, value), (input) => {
    const read = {}
    for (const { label, value: shown, isJson } of fieldsOf(input)) {
      expect(label + shown).not.toMatch(/\{\{|\$\{|\p{Cf}|\p{Cc}| {2}/u)
      const steps = [...label.matchAll(/\[("(?:\\.|[^"\\])*"|\d+)\]|[^.[]+/g)].map(([name, key]) =>
        key ? JSON.parse(key) : name,
      )
      steps.reduce((holder, step, at) => {
        const next =
          at === steps.length - 1 ? (isJson ? JSON.parse(shown) : shown) : typeof steps[at + 1] === 'number' ? [] : {}
        if (!Object.hasOwn(holder, step)) Object.defineProperty(holder, step, { value: next, enumerable: true })
        return holder[step]
      }, read)
    }
    expect(JSON.stringify(read)).toBe(JSON.stringify(input))
  })
  fc.assert(property, { seed: 16, numRuns: 200 })
})

test('long arguments take several cards that each fit a message, with the buttons on the last', () => {
  const note = 'long '.repeat(12_000).trim()
  const cards = approvalCards(request({ note, rows: Array(300).fill('row') }), true).map((card) => JSON.stringify(card))
  expect(Math.max(...cards.map(({ length }) => length))).toBeLessThan(39_000)
  expect(cards.join('').match(/long|"row"/g)).toHaveLength(12_300)
  expect(cards.map((card) => card.includes('"actions"')).join()).toMatch(/^(false,)+true$/)
})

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
