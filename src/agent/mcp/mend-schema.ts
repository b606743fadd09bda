// A model's service refuses a whole request for one schema that it dislikes. This rewrites a server's schema to one
// that says the same in plain JSON Schema, or throws why there is none.
import { isRecord } from '../tools/field-names'

type Schema = Record<string, unknown>

export class UnusableSchema extends Error {}

const MAX_DEPTH = 64
const TYPES = new Map([
  ...'string number integer boolean array object null'.split(' ').map((type) => [type, type] as const),
  ...Object.entries({ str: 'string', int: 'integer', float: 'number', double: 'number', bool: 'boolean' }),
  ...Object.entries({ list: 'array', dict: 'object' }),
])
const UNIONS = ['anyOf', 'oneOf', 'allOf']
/** OpenAI and Anthropic refuse these at the top of a tool's schema. */
const NOT_AT_THE_TOP = [...UNIONS, 'not', 'enum', 'const']
/** OpenAI reads a pattern as Python does, which has no Unicode classes and names its groups in another way. */
const JAVASCRIPT_ONLY = /\\[pP]\{|\\u\{|\(\?<[A-Za-z_]/

type Kind = 'schema' | 'schemas' | 'named' | 'number' | 'text' | 'list' | 'flag'
const KEYWORDS: Record<Kind, string> = {
  schema: 'items additionalProperties additionalItems contains propertyNames not if then else',
  schemas: 'anyOf oneOf allOf prefixItems',
  named: 'properties patternProperties dependentSchemas $defs definitions',
  number: `minimum maximum exclusiveMinimum exclusiveMaximum multipleOf
    minLength maxLength minItems maxItems minProperties maxProperties`,
  text: 'description title pattern format $ref',
  list: 'enum required examples',
  flag: 'uniqueItems deprecated readOnly writeOnly',
}
const KINDS = new Map(
  Object.entries(KEYWORDS).flatMap(([kind, keywords]) => keywords.split(/\s+/).map((one) => [one, kind as Kind])),
)

function unusable(path: string[], why: string): never {
  throw new UnusableSchema(`${JSON.stringify(['inputSchema', ...path].join('.').slice(0, 200))} ${why}`)
}

/** A rule that a service would refuse is put into words. The model still reads it, and the server still checks it. */
function moveToDescription(schema: Schema, keyword: string): void {
  const rule = `It must also fit ${JSON.stringify({ [keyword]: schema[keyword] })}.`
  schema.description = [schema.description, rule].filter(Boolean).join(' ')
  delete schema[keyword]
}

function targetOf(root: Schema, ref: string): unknown {
  if (!/^#(\/|$)/.test(ref)) return undefined
  const steps = ref.split('/').slice(1)
  return steps
    .map((step) => decodeURIComponent(step).replaceAll('~1', '/').replaceAll('~0', '~'))
    .reduce<unknown>((part, key) => (part && Object.hasOwn(part, key) ? (part as Schema)[key] : undefined), root)
}

/** The forms of JSON Schema's early drafts, in today's. */
function fromEarlyDrafts(given: Schema): Schema {
  const schema = { ...given }
  for (const [flag, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
    if (typeof schema[flag] !== 'boolean') continue
    schema[flag] = schema[flag] ? schema[bound] : undefined
    if (schema[flag] !== undefined) delete schema[bound]
  }
  if (Array.isArray(schema.items)) {
    const { items, additionalItems = {} } = schema
    Object.assign(schema, { prefixItems: items.length > 0 ? items : undefined, items: additionalItems })
    delete schema.additionalItems
  }
  if (typeof schema.required === 'boolean') delete schema.required
  const fields = Object.entries(isRecord(schema.properties) ? schema.properties : {})
  const marked = fields.flatMap(([name, field]) => (isRecord(field) && field.required === true ? name : []))
  if (marked.length > 0 || schema.required) schema.required = [...new Set([schema.required ?? [], marked].flat())]
  return schema
}

function mendType(given: unknown, path: string[]): unknown {
  const names = [given].flat().map((name) => String(name).trim().toLowerCase())
  if (given === null || names.includes('any')) return undefined
  const types = names.map((name) => TYPES.get(name) ?? unusable(path, 'is not a type of JSON Schema.'))
  return Array.isArray(given) ? [...new Set(types)] : types[0]
}

function mendValue(kind: Kind, value: unknown, path: string[], root: Schema): unknown {
  const within = (part: unknown, key: string | number): unknown => mendPart(part, [...path, String(key)], root)
  switch (kind) {
    case 'schema':
      return mendPart(value, path, root)
    case 'schemas':
      return Array.isArray(value) && value.length > 0 ? value.map(within) : unusable(path, 'is not a list of schemas.')
    case 'named':
      // PHP writes an empty object as an empty list.
      if (Array.isArray(value) && value.length === 0) return {}
      if (!isRecord(value)) return unusable(path, 'is not an object.')
      return Object.fromEntries(Object.entries(value).map(([name, part]) => [name, within(part, name)]))
    case 'number':
      return /^-?\d/.test(String(value)) && Number.isFinite(Number(value))
        ? Number(value)
        : unusable(path, 'is not a number.')
    case 'text':
      return typeof value === 'string' ? value : unusable(path, 'is not a text.')
    case 'list':
      return Array.isArray(value) ? value : isRecord(value) ? unusable(path, 'is not a list.') : [value]
    case 'flag':
      return typeof value === 'boolean' ? value : unusable(path, 'is neither true nor false.')
  }
}

function mendPart(given: unknown, path: string[], root: Schema): Schema | boolean {
  if (typeof given === 'boolean') return given
  if (Array.isArray(given) && given.length === 0) return {}
  if (!isRecord(given)) return unusable(path, 'is not a schema.')
  if (path.length > MAX_DEPTH) return unusable([], 'is nested too deeply.')

  const keywords = Object.entries(fromEarlyDrafts(given)).map(([keyword, value]): [string, unknown] => {
    const kind = KINDS.get(keyword)
    if (keyword === 'type') return [keyword, mendType(value, [...path, keyword])]
    if (!kind) return [keyword, value]
    return [
      keyword,
      value === null || value === undefined ? undefined : mendValue(kind, value, [...path, keyword], root),
    ]
  })
  const schema: Schema = Object.fromEntries(keywords.filter(([, value]) => value !== undefined))
  if ([schema.type].flat().includes('array')) schema.items ??= {}
  if (typeof schema.pattern === 'string' && JAVASCRIPT_ONLY.test(schema.pattern)) moveToDescription(schema, 'pattern')
  if (typeof schema.$ref === 'string' && targetOf(root, schema.$ref) === undefined) {
    unusable([...path, '$ref'], 'points to nothing within the schema.')
  }
  return schema
}

/** The fields of the schema and of its branches. One that branches describe in different ways may be any of them. */
function fieldsOf(root: Schema): Schema {
  const schemas = new Set<unknown>([root])
  const fields = new Map<string, Map<string, unknown>>()
  for (const schema of schemas) {
    if (!isRecord(schema)) continue
    if (typeof schema.$ref === 'string') schemas.add(targetOf(root, schema.$ref))
    for (const branch of UNIONS.flatMap((keyword) => schema[keyword] ?? [])) schemas.add(branch)
    for (const [name, field] of Object.entries(schema.properties ?? {})) {
      fields.set(name, (fields.get(name) ?? new Map<string, unknown>()).set(JSON.stringify(field), field))
    }
  }
  const either = (forms: unknown[]): unknown => (forms.length > 1 ? { anyOf: forms } : forms[0])
  const ofBranches = [...fields].map(([name, forms]) => [name, either([...forms.values()])] as const)
  return { ...Object.fromEntries(ofBranches), ...(root.properties as Schema | undefined) }
}

export function mendSchema(given: unknown): Schema {
  if (!isRecord(given)) return unusable([], 'is not an object.')
  let schema = mendPart(given, [], given) as Schema
  if (typeof schema.$ref === 'string') {
    const { $ref, ...rest } = schema
    schema = { ...(targetOf(schema, $ref) as Schema), ...rest }
  }
  if (![schema.type ?? 'object'].flat().includes('object')) unusable(['type'], 'is not "object".')
  if (UNIONS.some((keyword) => keyword in schema)) schema.properties = fieldsOf(schema)
  for (const keyword of NOT_AT_THE_TOP) if (keyword in schema) moveToDescription(schema, keyword)
  // A second pass finds a reference to what has just been moved.
  return mendPart({ ...schema, type: 'object' }, [], schema) as Schema
}
