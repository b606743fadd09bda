import { jsonSchema } from 'ai'
import fc from 'fast-check'
import { z } from 'zod'
import { checkValues, fieldsOfSchema } from '../../../src/agent/forms/check-values'
import { readValues } from '../../../src/agent/forms/typed-values'

/** Types one value into a form of one field. */
async function fill(field, typed) {
  const schema = z.object({ field })
  const fields = await fieldsOfSchema('Form "f"', schema)
  const { values, problems } = readValues(fields, { field: typed }, 'stray')
  const checked = problems.field ? { problems } : await checkValues(schema, fields, values)
  return checked.problems ? `refused: ${checked.problems.field}` : checked.value.field
}

const sizes = z.enum(['Small', 'Extra Large'])

// prettier-ignore
test.each([
  [z.number(), ' 12,5 ', 12.5], [z.number(), '12.5', 12.5], [z.number(), '0,125', 0.125], [z.number(), '1.234', 1.234],
  [z.number(), '1.234,50', 1234.5], [z.number(), '1,234.50', 1234.5], [z.number(), '1\u00a0234,5', 1234.5],
  [z.number(), '1,234,567', 1234567], [z.number(), '\u22125', -5], [z.number(), 9.25, 9.25], [z.int(), '9 000', 9000],
  [z.number(), '0', 0], [z.number().optional(), ' ', undefined], [z.number().nullable(), '', null], [z.number().default(3), '', 3],
  [z.string(), '  a\r\nb ', 'a\nb'], [z.string().toUpperCase().regex(/^A-\d$/), 'a-1', 'A-1'],
  [z.boolean(), ' YES', true], [z.boolean(), 'false', false], [z.boolean(), false, false],
  [sizes, ' extra  large', 'Extra Large'], [z.enum(['a', 'A']), 'A', 'A'], [z.enum(['13', '15']), 15, '15'],
  [z.literal([13, 15]), '15', 15], [z.union([z.literal('a'), z.literal('b')]).nullish(), 'B', 'b'],
  [z.array(sizes), 'small, Extra large,', ['Small', 'Extra Large']], [z.array(sizes), ['small'], ['Small']], [z.array(sizes), '', []],
  [z.iso.date(), '2027-2-3', '2027-02-03'], [z.date(), '2027-02-03', new Date('2027-02-03')], [z.coerce.date().optional(), '', undefined],
])('value %# is read as the person meant it', async (field, typed, value) => {
  expect(JSON.stringify(await fill(field, typed))).toBe(JSON.stringify(value))
})

// prettier-ignore
test.each([
  [z.number(), '9,000', 'could be 9000 or 9'], [z.number(), '9.000', 'could be 9000 or 9'], [z.number(), '', 'required'],
  [z.coerce.number(), ' ', 'required'], [z.number(), '0x10', 'Write a number'], [z.number(), '1,2,3', 'Write a number'],
  [z.number(), '12 5', 'Write a number'], [z.number(), '1830000000000000123', 'too large'], [z.int(), '1,5', 'whole number'],
  [z.number().max(5), '6', '5'], [z.string(), '  ', 'required'], [z.string(), { a: 1 }, 'single value'],
  [z.string(), 'x'.repeat(4001), 'at most 4000'], [z.email(), 'ann', 'email'], [z.boolean(), 'perhaps', 'yes or no'],
  [z.string().refine((text) => text !== 'root', 'That name is taken.'), 'root', 'That name is taken.'],
  [sizes, 'huge', 'Choose from: Small, Extra Large.'], [z.iso.date(), '03/02/2027', 'year-month-day'], [z.date(), '2027-02-30', 'no such day'],
])('wrong value %# is refused, with its cause', async (field, typed, cause) => {
  expect(await fill(field, typed)).toMatch(new RegExp(`^refused: .*${cause}`))
})

test('a number as any locale writes it is read exactly, or refused', async () => {
  const fields = await fieldsOfSchema('Form', z.object({ n: z.number() }))
  const locales = fc.constantFrom('en-US', 'de-DE', 'fr-FR', 'nb-NO', 'de-CH')
  const property = fc.property(fc.integer({ min: -1e9, max: 1e9 }), locales, (cents, locale) => {
    const n = (cents / 100).toLocaleString(locale, { minimumFractionDigits: 2 })
    expect(readValues(fields, { n }, '')).toEqual({ values: { n: cents / 100 }, problems: {} })
  })
  fc.assert(property, { seed: 29, numRuns: 300 })
})

test.each([
  [z.object({ address: z.object({ street: z.string() }) }), 'no card can show "address"'],
  [z.object({ tags: z.array(z.string()) }), 'no card can show "tags"'],
  [z.object({ either: z.union([z.string(), z.number()]) }), 'no card can show "either"'],
  [z.object({ any: z.unknown() }), 'no card can show "any"'],
  [z.object({ turnkeep: z.string() }), 'a field named "turnkeep"'],
  [z.string(), 'named fields'],
])('schema %# is refused by name', async (schema, why) => {
  await expect(fieldsOfSchema('Form "f"', schema)).rejects.toThrow(new RegExp(`^Form "f": .*${why}`))
})

test('a plain JSON Schema gives fields, and is checked', async () => {
  const schema = jsonSchema({ type: 'object', properties: { startDay: { type: 'integer', maximum: 31 } } })
  const fields = await fieldsOfSchema('Form', schema)
  expect(fields).toEqual([{ kind: 'number', whole: true, name: 'startDay', label: 'Start day', empty: 'absent' }])
  expect(await checkValues(schema, fields, { startDay: 32 })).toEqual({ problems: { startDay: expect.any(String) } })
})
