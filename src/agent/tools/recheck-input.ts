// Whether a call that has waited still means to this build's tool what it meant when it was stored.
import { isDeepStrictEqual } from 'node:util'
import type { Tool } from '../agent'
import { isRecord, misfitByNames } from './field-names'
import { describeValue, parseInput, schemaHash, schemaOf, type Parsed, type StoredCall } from './input'

const fieldOf = (holder: unknown, name: string): unknown => (holder as Record<string, unknown> | null)?.[name]

/**
 * The path of the first field that has come or gone, or that the model `sent` and that now parses to another value.
 * What the schema fills in by itself stays as it was shown, and so does what it parses differently each time (`again`).
 */
function changed(then: unknown, now: unknown, again: unknown, sent: unknown): string[] | undefined {
  if (isDeepStrictEqual(then, now)) return undefined
  if ((isRecord(then) && isRecord(now)) || (Array.isArray(then) && Array.isArray(now))) {
    for (const name of Object.keys({ ...then, ...now })) {
      const path = changed(fieldOf(then, name), fieldOf(now, name), fieldOf(again, name), fieldOf(sent, name))
      if (path) return [name, ...path]
    }
    return undefined
  }
  const isMadeUp = sent === undefined || !isDeepStrictEqual(now, again)
  return isMadeUp && typeof then === typeof now ? undefined : []
}

/** A plain JSON Schema checks nothing by itself, so what was let through stands until the schema changes. */
async function misfitOfJsonSchema(tool: Tool, { input, source }: StoredCall): Promise<string | undefined> {
  if (source?.schemaHash === (await schemaHash(tool))) return undefined
  const jsonSchema = await (await schemaOf(tool)).jsonSchema
  const { misfitByJsonSchema } = await import('./json-schema')
  return misfitByNames(input, jsonSchema, false) ?? misfitByJsonSchema(input, jsonSchema)
}

/** The value to run the tool with, which is the one that was shown, or why it no longer fits. */
export async function recheckInput(tool: Tool, call: StoredCall): Promise<Parsed> {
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
  if (changed(then, now, now, args)) {
    // A value that is worked out from the clock differs only once that has moved. A timer would let a test's clock run on.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2)
    const again = await parseInput(tool, args)
    const path = changed(then, now, 'value' in again ? describeValue(again.value) : now, args)
    if (path) return { error: `it would now get another value${path.length > 0 ? ` for "${path.join('.')}"` : ''}` }
  }
  return { value: unparsed ? parsed.value : input }
}
