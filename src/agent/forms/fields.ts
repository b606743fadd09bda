// From a schema to the inputs of a card.
import { TurnkeepError } from '../../errors'
import type { Choice, FieldKind, FormField } from '../../record/shapes/form'

const MAX_FIELDS = 30
/** A message holds 40,000 characters, and a form must fit into one. */
const MAX_LENGTH = 12_000
/** A client sends the inputs in one object with the button's own data, which has these names. */
const RESERVED = ['turnkeep', 'msteams', '__proto__']

export interface JsonSchema {
  type?: string | string[]
  properties?: Record<string, JsonSchema>
  required?: string[]
  items?: JsonSchema
  anyOf?: JsonSchema[]
  oneOf?: JsonSchema[]
  enum?: unknown[]
  const?: unknown
  default?: unknown
  format?: string
  maxLength?: number
  title?: string
  description?: string
  $ref?: string
  $defs?: Record<string, JsonSchema>
}

type Converter = { '~standard'?: { jsonSchema?: { input(options: object): JsonSchema } } }
type ZodNode = { zodSchema: { _zod: { def: { type: string } } }; jsonSchema: JsonSchema }

/** JSON Schema has no word for `z.date()`, which a card can show all the same. */
function markDate({ zodSchema, jsonSchema }: ZodNode): void {
  if (zodSchema._zod.def.type === 'date') jsonSchema.type = 'Date'
}

/** What the schema takes, if it can say so itself, as zod's can. */
export function ownJsonSchemaOf(schema: unknown): JsonSchema | undefined {
  const libraryOptions = { unrepresentable: 'any', override: markDate }
  return (schema as Converter | undefined)?.['~standard']?.jsonSchema?.input({
    target: 'draft-2020-12',
    libraryOptions,
  })
}

/** The alternatives that a property allows, each with one type. */
function branchesOf(part: JsonSchema, root: JsonSchema): JsonSchema[] {
  const schema = { ...root.$defs?.[part.$ref?.replace('#/$defs/', '') ?? ''], ...part }
  const alternatives = schema.anyOf ?? schema.oneOf
  if (alternatives) return alternatives.flatMap((one) => branchesOf(one, { $defs: schema.$ref ? {} : root.$defs }))
  return [schema.type].flat().map((type) => ({ ...schema, type }))
}

function choicesOf(branches: JsonSchema[]): Choice[] | undefined {
  const values = branches.flatMap((one) => one.enum ?? [one.const]).filter((value) => value !== null)
  const areChoices = values.length > 0 && values.every((value) => ['string', 'number'].includes(typeof value))
  return areChoices ? [...new Set(values as Choice[])] : undefined
}

function kindOf(branches: JsonSchema[], root: JsonSchema): FieldKind | undefined {
  const choices = choicesOf(branches)
  if (choices) return { kind: 'choice', choices }
  const [{ type, format, maxLength, items } = {}, other] = branches
  if (other) return undefined
  if (type === 'Date') return { kind: 'date', asDate: true }
  if (type === 'string') return format === 'date' ? { kind: 'date' } : { kind: 'text', maxLength }
  if (type === 'boolean') return { kind: 'boolean' }
  if (type === 'number') return { kind: 'number' }
  if (type === 'integer') return { kind: 'number', whole: true }
  const several = type === 'array' && items && choicesOf(branchesOf(items, root))
  // A client joins the chosen values with commas.
  return several && !several.join('').includes(',') ? { kind: 'choice', choices: several, many: true } : undefined
}

/** `startDate` and `start_date` become "Start date". */
function labelOf(name: string): string {
  const words = name.replace(/(?<=\p{Ll})\p{Lu}(?=\p{Ll})/gu, (first) => ` ${first.toLowerCase()}`).replaceAll('_', ' ')
  return words.charAt(0).toUpperCase() + words.slice(1)
}

/** The inputs for these properties of an object's schema, or for all. `what` names the form or the tool in an error. */
export function fieldsOf(what: string, schema: JsonSchema, only?: readonly string[]): FormField[] {
  const refuse = (why: string): never => {
    throw new TurnkeepError('invalid_form', `${what}: ${why}`)
  }
  const [{ properties, required = [] } = {}, other] = branchesOf(schema, schema)
  if (!properties || other) return refuse('a card needs a schema with named fields, such as z.object({ ... }).')
  const fields = (only ?? Object.keys(properties)).map((name): FormField => {
    const property = Object.hasOwn(properties, name) ? properties[name] : undefined
    if (!property) return refuse(`the schema has no field "${name}".`)
    if (RESERVED.includes(name) || name === '') return refuse(`a card cannot have a field named "${name}". Rename it.`)
    const branches = branchesOf(property, schema)
    const filled = branches.filter(({ type }) => type !== 'null')
    const kind =
      kindOf(filled, schema) ??
      refuse(`no card can show "${name}". A field is a text, a number, a choice, a date, or yes or no.`)
    const { title, description, default: value } = { ...filled[0], ...property }
    const empty = !required.includes(name) ? 'absent' : filled.length < branches.length ? 'null' : undefined
    return { ...kind, name, label: title ?? description ?? labelOf(name), empty, value }
  })
  if (fields.length > MAX_FIELDS) refuse(`a card takes ${MAX_FIELDS} fields at most.`)
  if (JSON.stringify(fields).length > MAX_LENGTH) refuse('its labels and choices are too many for one card.')
  return fields
}
