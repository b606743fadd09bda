// Whether a call that has waited still means to this build's tool what it meant when it was stored.
import { isDeepStrictEqual } from 'node:util'
import type { Tool } from '../agent'
import { isRecord, misfitByNames } from './field-names'
import { describeValue, parseInput, schemaHash, schemaOf, type Parsed, type StoredCall } from './input'

const DAY_MS = 86_400_000

const timeOf = (value: unknown): number => {
  if (typeof value === 'number') return value < 1e9 ? NaN : value * (value < 1e11 ? 1000 : 1)
  return typeof value === 'string' && /^\d{4}-\d\d-\d\d/.test(value) ? Date.parse(value) : NaN
}

/**
 * The path of the first field whose value has changed. A schema may make values up, such as an id or today's date:
 * those differ between two parses (`now` and `again`), or have moved with the clock.
 */
function changed(then: unknown, now: unknown, again: unknown, waitedMs: number): string[] | undefined {
  if (isDeepStrictEqual(then, now)) return undefined
  if ((isRecord(then) && isRecord(now)) || (Array.isArray(then) && Array.isArray(now))) {
    const field = (holder: unknown, name: string): unknown => (holder as Record<string, unknown> | null)?.[name]
    for (const name of Object.keys({ ...then, ...now })) {
      const path = changed(field(then, name), field(now, name), field(again, name), waitedMs)
      if (path) return [name, ...path]
    }
    return undefined
  }
  const movedMs = timeOf(now) - timeOf(then)
  const madeUp = !isDeepStrictEqual(now, again) || (movedMs > 0 && movedMs <= waitedMs + DAY_MS)
  return typeof then === typeof now && madeUp ? undefined : []
}

/** A plain JSON Schema checks nothing by itself, so what was let through stands until the schema changes. */
async function misfitOfJsonSchema(tool: Tool, { input, source }: StoredCall): Promise<string | undefined> {
  if (source?.schemaHash === (await schemaHash(tool))) return undefined
  const jsonSchema = await (await schemaOf(tool)).jsonSchema
  const { misfitByJsonSchema } = await import('./json-schema')
  return misfitByNames(input, jsonSchema, false) ?? misfitByJsonSchema(input, jsonSchema)
}

/** The value to run the tool with, which is the one that was shown, or why it no longer fits. */
export async function recheckInput(tool: Tool, call: StoredCall, waitedMs: number): Promise<Parsed> {
  const { input, unparsed, source } = call
  const schema = await schemaOf(tool)
  if (!schema.validate) {
    const error = await misfitOfJsonSchema(tool, call)
    return error ? { error } : { value: input }
  }
  if (!source) {
    // Only the parsed value was kept, and parsing that would apply a transform twice.
    const error = misfitByNames(input, await schema.jsonSchema, !unparsed)
    if (error) return { error }
    return unparsed ? parseInput(tool, input) : { value: input }
  }

  const { args = input, value: then = input } = source
  const parsed = await parseInput(tool, args)
  if ('error' in parsed) {
    const error = misfitByNames(args, await schema.jsonSchema, false)
    return error ? { error } : parsed
  }
  const now = describeValue(parsed.value)
  if (!isDeepStrictEqual(then, now)) {
    const again = await parseInput(tool, args)
    const path = changed(then, now, 'value' in again ? describeValue(again.value) : now, waitedMs)
    if (path) return { error: `it would now get another value${path.length > 0 ? ` for "${path.join('.')}"` : ''}` }
  }
  return { value: unparsed ? parsed.value : input }
}
