// A JSON Schema that a caller of the HTTP API wants the answer to fit.
import { jsonSchema, type Schema } from 'ai'
import { z } from 'zod'
import { messageOf } from '../../errors'

type JsonSchema = Record<string, unknown>

/**
 * A caller's regular expression could hold the process for hours, so a `pattern` is left to the model's service, which
 * gets the schema whole. Under `properties` such a name has a schema as its value, and stays.
 */
function checkerOf(schema: JsonSchema): z.ZodType {
  const withoutPatterns = (key: string, value: unknown): unknown => {
    if (key === 'patternProperties') throw new Error('"patternProperties" is not supported.')
    return key === 'pattern' && (typeof value !== 'object' || Array.isArray(value)) ? undefined : value
  }
  const plain = JSON.parse(JSON.stringify(schema, withoutPatterns)) as JsonSchema
  // Zod looks for definitions only where the named draft keeps them, and many generators name none, or another.
  if (plain.$defs ?? plain.definitions) delete plain.$schema
  return z.fromJSONSchema(plain, { defaultTarget: plain.definitions && !plain.$defs ? 'draft-7' : undefined })
}

/** Generators bound a 64-bit integer by its largest value, which a request's body hands on as a string of digits. */
export function withNumericBounds(schema: JsonSchema): JsonSchema {
  const isBound = (key: string): boolean => /^(minimum|maximum|exclusiveM(in|ax)imum)$/.test(key)
  return JSON.parse(JSON.stringify(schema), (key, value: unknown) =>
    isBound(key) && typeof value === 'string' && Number.isFinite(Number(value)) ? Number(value) : value,
  ) as JsonSchema
}

export function problemWith(schema: JsonSchema): string | undefined {
  try {
    return void checkerOf(schema)
  } catch (error) {
    return messageOf(error).slice(0, 300)
  }
}

export function callerSchema(schema: JsonSchema): Schema {
  const checker = checkerOf(schema)
  return jsonSchema(schema, {
    validate(value) {
      const { error } = checker.safeParse(value)
      return error ? { success: false, error } : { success: true, value }
    },
  })
}
