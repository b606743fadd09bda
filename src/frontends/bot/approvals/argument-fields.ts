// A call's arguments as labelled fields, written so that two different values never look the same.
import { cutOf } from '../outgoing/split-text'

export interface Field {
  label: string
  value: string
  /** Anything but a plain text is shown as JSON, in another font. */
  isJson: boolean
}

/** What a client would act on or not show: the `{{` of a date function, the `${` of a template, and invisible marks. */
const HIDDEN = /(?<=[{$])\{|[\x7f-\x9f\p{Cs}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]|[^\S \n]|(?<= ) /gu
const MAX_LABEL = 200

/** Writes those as JSON escapes. JSON that has been through this parses to the same value. */
export function visible(text: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`
  return text.replace(HIDDEN, (found) => found.split('').map(escape).join(''))
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text)
    return true
  } catch {
    return false
  }
}

/** A text stands bare only if all of it shows, and it could not be taken for a number or another value. */
function isPlain(value: unknown): value is string {
  if (typeof value !== 'string' || value === '' || value !== value.trim()) return false
  return !/\p{Cc}/u.test(value) && visible(value) === value && !isJson(value)
}

function step(path: string, key: string): string {
  if (!/^[\p{L}_][\p{L}\p{N}_-]*$/u.test(key)) return `${path}[${JSON.stringify(key)}]`
  return path === '' ? key : `${path}.${key}`
}

function fieldsAt(path: string, value: unknown): Field[] {
  const parts = Array.isArray(value)
    ? value.map((part: unknown, index) => [`${path}[${index}]`, part] as const)
    : Object.entries(typeof value === 'object' ? (value ?? {}) : {}).map(
        ([key, part]) => [step(path, key), part] as const,
      )
  if (parts.length > 0 && parts.every(([label]) => label.length <= MAX_LABEL)) {
    return parts.flatMap(([label, part]) => fieldsAt(label, part))
  }
  const label = visible(path) || 'input'
  return [
    isPlain(value)
      ? { label, value, isJson: false }
      : { label, value: visible(JSON.stringify(value ?? null)), isJson: true },
  ]
}

/** None for a call without arguments. A value too long for one message becomes several fields. */
export function fieldsOf(input: unknown): Field[] {
  if (JSON.stringify(input ?? {}) === '{}') return []
  return fieldsAt('', input).flatMap((field) => {
    const pieces: Field[] = []
    for (let rest = field.value; rest !== '';) {
      const cut = cutOf(rest)
      pieces.push({
        ...field,
        label: pieces.length > 0 ? `${field.label} (continued)` : field.label,
        value: rest.slice(0, cut),
      })
      rest = rest.slice(cut)
    }
    return pieces
  })
}
