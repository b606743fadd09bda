// Compares a value with a JSON Schema by the names of its fields alone, which a transform seldom changes.

interface FieldSchema {
  properties?: Record<string, FieldSchema | boolean>
  additionalProperties?: unknown
  required?: string[]
  items?: unknown
  anyOf?: FieldSchema[]
  oneOf?: FieldSchema[]
  type?: unknown
  default?: unknown
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

/** The first field that does not fit. A value that has been parsed also has each field that has a default. */
export function misfitByNames(value: unknown, part: unknown, parsed: boolean, path = ''): string | undefined {
  if (!isRecord(part) || typeof value !== 'object' || value === null) return undefined
  const schema = part as FieldSchema
  const branches = (schema.anyOf ?? schema.oneOf)?.filter(({ type }) => type !== 'null')
  if (branches) {
    const misfits = branches.map((branch) => misfitByNames(value, branch, parsed, path))
    return misfits.includes(undefined) ? undefined : misfits[0]
  }
  if (Array.isArray(value)) {
    return value.map((item, index) => misfitByNames(item, schema.items, parsed, `${path}${index}.`)).find(Boolean)
  }

  const { properties, additionalProperties, required = [] } = schema
  if (!properties) return undefined
  for (const [name, field] of Object.entries(value)) {
    if (!Object.hasOwn(properties, name) && !additionalProperties) return `it no longer takes "${path}${name}"`
    const misfit = misfitByNames(field, properties[name], parsed, `${path}${name}.`)
    if (misfit) return misfit
  }
  const missing = Object.entries(properties).find(
    ([name, field]) =>
      !Object.hasOwn(value, name) && (required.includes(name) || (parsed && isRecord(field) && 'default' in field)),
  )
  return missing && `it now needs "${path}${missing[0]}"`
}
