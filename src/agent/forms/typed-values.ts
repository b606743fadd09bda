// What people type into a card, as the values that a schema takes. A program may send those values themselves.
import type { Choice, FormField, Problems } from '../../record/shapes/form'
import { PROBLEMS } from '../../words/requests'

export const MAX_TEXT = 4000

type Read = { value: unknown } | { problem: string }

const YES = ['true', 'yes', 'y']
const NO = ['false', 'no', 'n']

const tidy = (text: string): string => text.replace(/\r\n?/g, '\n').trim()
const folded = (choice: unknown): string => String(choice).normalize().trim().replace(/\s+/g, ' ').toLowerCase()

/** Digits in groups of three, with one kind of separator, and then perhaps another kind and the decimals. */
const GROUPED = /^([+-]?[1-9]\d{0,2}([ '’.,])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?$/
/** A client's own number input writes a point, and no zero at the end. */
const AMBIGUOUS = /^[+-]?[1-9]\d{0,2}(,\d{3}|\.\d\d0)$/

function readNumber(typed: string): Read {
  const text = typed.replace(/\s+/g, ' ').replace('\u2212', '-')
  if (AMBIGUOUS.test(text)) {
    return { problem: PROBLEMS.ambiguous(text.replace(/[.,]/, ''), Number(text.replace(',', '.'))) }
  }
  const isPlain = /^[+-]?(\d+|\d*[.,]\d+)$/.test(text)
  const [, whole, , decimals = '0'] = GROUPED.exec(text) ?? []
  if (!isPlain && !whole) return { problem: PROBLEMS.noNumber }
  const value = Number(isPlain ? text.replace(',', '.') : `${whole?.replace(/[^\d-]/g, '')}.${decimals}`)
  return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? { value } : { problem: PROBLEMS.tooLarge }
}

function readDate(text: string): Read {
  const [, year, month = '', day = ''] = /^(\d{4})-(\d\d?)-(\d\d?)(?:T00:00:00(?:\.0+)?Z)?$/.exec(text) ?? []
  if (!year) return { problem: PROBLEMS.noDate }
  const value = `${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}`
  return new Date(value).toJSON()?.startsWith(value) ? { value } : { problem: PROBLEMS.noSuchDay }
}

function readChoices(choices: Choice[], given: unknown[]): { value: Choice[] } | { problem: string } {
  const chosen = given.map((one) => {
    const alike = choices.filter((choice) => folded(choice) === folded(one))
    return alike.length === 1 ? alike[0] : alike.find((choice) => String(choice) === String(one).trim())
  })
  if (chosen.every((choice) => choice !== undefined)) return { value: [...new Set(chosen)] }
  return { problem: PROBLEMS.noChoice(choices) }
}

function readEmpty(field: FormField): Read {
  if (field.empty) return { value: field.empty === 'null' ? null : undefined }
  return field.kind === 'choice' && field.many ? { value: [] } : { problem: PROBLEMS.required }
}

/** Gives JSON, so a date is still a text. */
export function readValue(field: FormField, given: unknown): Read {
  const typed = given instanceof Date ? given.toJSON() : given
  const isList = Array.isArray(typed) && field.kind === 'choice' && field.many
  if (typeof typed === 'object' && typed !== null && !isList) return { problem: PROBLEMS.severalValues }
  const text = tidy(String(typed ?? ''))
  if (text === '' && !isList) return readEmpty(field)
  if (text.length > MAX_TEXT) return { problem: PROBLEMS.tooLong(MAX_TEXT) }
  switch (field.kind) {
    case 'text':
      return { value: text }
    case 'number': {
      const read = typeof typed === 'number' ? { value: typed } : readNumber(text)
      return 'value' in read && field.whole && !Number.isInteger(read.value) ? { problem: PROBLEMS.notWhole } : read
    }
    case 'boolean':
      return [...YES, ...NO].includes(folded(text))
        ? { value: YES.includes(folded(text)) }
        : { problem: PROBLEMS.notYesOrNo }
    case 'date':
      return readDate(text)
    case 'choice': {
      const read = readChoices(field.choices, field.many ? text.split(',').filter((one) => one.trim()) : [text])
      return 'value' in read && !field.many ? { value: read.value[0] } : read
    }
  }
}

export interface Values {
  values: Record<string, unknown>
  problems: Problems
}

/** A value that no field stands for is a problem too, since it would otherwise be lost without a word. */
export function readValues(fields: FormField[], typed: Record<string, unknown>, unknownField: string): Values {
  const strays = Object.keys(typed).filter((name) => !fields.some((field) => field.name === name))
  const read: Values = { values: {}, problems: Object.fromEntries(strays.map((name) => [name, unknownField])) }
  for (const field of fields) {
    const one = readValue(field, Object.hasOwn(typed, field.name) ? typed[field.name] : undefined)
    if ('problem' in one) read.problems[field.name] = one.problem
    else if (one.value !== undefined) read.values[field.name] = one.value
  }
  return read
}
