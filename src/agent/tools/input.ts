// From a model's arguments to what is stored of a call.
import { isDeepStrictEqual } from 'node:util'
import type { Schema } from 'ai'
import { messageOf } from '../../errors'
import { digest } from '../../record/names'
import { classOf, inspect, toJson } from '../../record/state/savable'
import type { Tool } from '../agent'

type HasSchema = Pick<Tool, 'inputSchema'>

export interface StoredCall {
  /** What is shown, and what the tool gets: the parsed value, defaults included. */
  input: unknown
  /** `input` is as the model sent it, because what the schema makes of it is not JSON. */
  unparsed?: boolean | undefined
  /** What a later build needs to check the call. Release 1 stored none. */
  source?: CallSource | undefined
}

/** `args` and `value` are left out where they equal the input. */
export interface CallSource {
  /** As the model sent them. */
  args?: unknown
  /** What the schema made of them, by `describeValue`. */
  value?: unknown
  /** Of a schema that has no validator. */
  schemaHash?: string
}

export async function schemaOf({ inputSchema }: HasSchema): Promise<Schema> {
  // An import of all of 'ai' would keep a bundler from dropping the rest of it.
  const { asSchema } = await import('./as-schema')
  return asSchema(inputSchema)
}

export async function schemaHash(tool: HasSchema): Promise<string> {
  return digest(await (await schemaOf(tool)).jsonSchema, 12, 'base64url')
}

/** `forUser` is set where `error` is a validator's own dump, which is no text for a person. */
export type Parsed = { value: unknown } | { error: string; forUser?: string }

/** What the tool's schema makes of the arguments, or why it refuses them. */
export async function parseInput(tool: HasSchema, args: unknown): Promise<Parsed> {
  // A transform may change its argument in place.
  const checked = await (await schemaOf(tool)).validate?.(toJson(args, 'input'))
  if (!checked) return { value: args }
  if (checked.success) return { value: checked.value }
  const { issues: [issue] = [] } = checked.error as { issues?: { message: string }[] }
  return { error: messageOf(checked.error), forUser: issue?.message ?? 'it was refused' }
}

/** Any parsed value as JSON that can be compared. JSON stays as it is, and anything else is tagged with its class. */
export function describeValue(value: unknown): unknown {
  const tagged = new WeakSet<object>()
  function tag(this: Record<string, unknown>, key: string, json: unknown): unknown {
    const part = this[key]
    if (typeof part === 'bigint') return { $BigInt: String(part) }
    if (typeof part !== 'object' || part === null || tagged.has(this)) return json
    const kind = classOf(part)
    if (kind === 'Object' || kind === 'Array') return json
    // A bundler may rename an author's class.
    const name = kind.startsWith('class ') ? 'instance' : kind
    const described = { [`$${name}`]: kind === 'Map' || kind === 'Set' ? [...(part as Iterable<unknown>)] : json }
    tagged.add(described)
    return described
  }
  try {
    return JSON.parse(JSON.stringify(value, tag) ?? 'null')
  } catch {
    return { $circular: true }
  }
}

function isJson(value: unknown): boolean {
  try {
    return inspect(value, 'input', {}).isJson
  } catch {
    return false
  }
}

export async function storedCall(
  tool: HasSchema,
  args: unknown,
  value: unknown,
): Promise<StoredCall & { source: CallSource }> {
  const unparsed = !isJson(value) || undefined
  const input = toJson(unparsed ? args : value, 'input')
  const source: CallSource = {}
  if (unparsed) source.value = describeValue(value)
  else if (!isDeepStrictEqual(input, toJson(args, 'input'))) source.args = args
  if (!(await schemaOf(tool)).validate) source.schemaHash = await schemaHash(tool)
  return { input, unparsed, source }
}

/**
 * What tells one call from another. That is the parsed input, in which the schema may have evened out spaces and letter
 * case. If the schema also makes values up, such as an id, which would hide a repeat, it is what the model sent.
 */
export async function steadyPartOf(tool: HasSchema, args: unknown, input: unknown): Promise<unknown> {
  if (isDeepStrictEqual(args, input)) return input
  const again = await parseInput(tool, args)
  const isSteady = 'value' in again && isDeepStrictEqual(describeValue(again.value), input)
  return isSteady ? input : args
}
