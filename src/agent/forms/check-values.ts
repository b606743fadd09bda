// Puts a card's values through the author's own schema, whose refinements and transforms no JSON Schema holds.
import type { FlexibleSchema } from 'ai'
import { z } from 'zod'
import type { FormField, Problems } from '../../record/shapes/form'
import { schemaOf } from '../tools/input'
import { fieldsOf, ownJsonSchemaOf, type JsonSchema } from './fields'

interface Issue {
  message: string
  path?: readonly (PropertyKey | { key: PropertyKey })[]
}

export async function fieldsOfSchema(
  what: string,
  schema: FlexibleSchema,
  only?: readonly string[],
): Promise<FormField[]> {
  const json = ownJsonSchemaOf(schema) ?? ((await (await schemaOf({ inputSchema: schema })).jsonSchema) as JsonSchema)
  return fieldsOf(what, json, only)
}

function problemsOf(error: Error, fields: FormField[]): Problems {
  const { issues = error.cause } = error as { issues?: unknown }
  const problems: Problems = {}
  for (const { message, path: [step] = [] } of Array.isArray(issues) ? (issues as Issue[]) : [error as Issue]) {
    const name = String(typeof step === 'object' ? step.key : step)
    problems[fields.some((field) => field.name === name) ? name : ''] ??= message
  }
  return problems
}

/** What the schema makes of the values, or what is wrong with them. */
export async function checkValues(
  inputSchema: FlexibleSchema,
  fields: FormField[],
  values: Record<string, unknown>,
): Promise<{ value: unknown } | { problems: Problems }> {
  const given = structuredClone(values)
  for (const field of fields) {
    const day = given[field.name]
    if (field.kind === 'date' && field.asDate && typeof day === 'string') given[field.name] = new Date(day)
  }
  const schema = await schemaOf({ inputSchema })
  if (schema.validate) {
    const checked = await schema.validate(given)
    return checked.success ? { value: checked.value } : { problems: problemsOf(checked.error, fields) }
  }
  // A plain JSON Schema checks nothing by itself.
  const { error } = z
    .fromJSONSchema((await schema.jsonSchema) as Parameters<typeof z.fromJSONSchema>[0])
    .safeParse(given)
  return error ? { problems: problemsOf(error, fields) } : { value: given }
}
