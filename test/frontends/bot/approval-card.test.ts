import fc from 'fast-check'
import { approvalCards } from '../../../src/frontends/bot/approvals/approval-card'
import { fieldsOf } from '../../../src/frontends/bot/approvals/argument-fields'
import { approvalRequest as request } from '../../support/approval-request'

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
