// Values beyond JSON, in devalue's format. It keeps type tags apart from data, so no user value can pass for one.
import { stringify, unflatten } from 'devalue'
import { ThreadError, TypeNotRegisteredError } from '../errors'
import type { EncodedState, StoredMessage } from '../head'
import type { Message, StateTypes } from '../views'
import { assertWithinSize, classOf, inspect, typeOf } from './savable'

function reviveBytes([kind, base64]: [string, string]): Uint8Array | ArrayBuffer {
  const buffer = Buffer.from(base64, 'base64')
  if (kind === 'Buffer') return buffer
  const copy = new Uint8Array(buffer)
  return kind === 'Uint8Array' ? copy : copy.buffer
}

// devalue would store the whole memory pool behind a Buffer, and refuses a key named __proto__.
const REVIVERS: Record<string, (encoded: never) => unknown> = {
  Bytes: reviveBytes,
  Entries: (entries: [string, unknown][]) => Object.fromEntries(entries),
}
const TAGS = new Set(['Type', ...Object.keys(REVIVERS), 'Date', 'Map', 'Set', 'BigInt', 'null'])

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null

export function encode(value: unknown, name: string, types: StateTypes): EncodedState {
  inspect(value, name, types)
  return write(value, name, (part) => {
    const type = typeOf(part, types)
    return type === undefined ? undefined : [type, types[type]?.encode(part as never)]
  })
}

function write(value: unknown, name: string, typed: (part: unknown) => [string, unknown] | undefined): EncodedState {
  const used = new Set<string>()
  const text = stringify(value, {
    Type: (part: unknown) => {
      const tagged = typed(part)
      if (tagged) used.add(tagged[0])
      return tagged ?? false
    },
    Bytes: (part: unknown) =>
      isObject(part) &&
      ['Buffer', 'Uint8Array', 'ArrayBuffer'].includes(classOf(part)) && [
        classOf(part),
        Buffer.from(part as Uint8Array).toString('base64'),
      ],
    Entries: (part: unknown) => isObject(part) && Object.hasOwn(part, '__proto__') && Object.entries(part),
  })
  return { text: assertWithinSize(text, name), types: [...used].sort() }
}

function revive(text: string, holder: string, construct: (type: string, encoded: unknown) => unknown): unknown {
  const flat = JSON.parse(text) as number | unknown[]
  // devalue can construct more than we save, such as regular expressions.
  for (const part of Array.isArray(flat) ? flat : []) {
    const tag: unknown = Array.isArray(part) ? part[0] : undefined
    if (typeof tag === 'string' && !TAGS.has(tag)) {
      throw new ThreadError('unreadable_record', `${holder} holds a ${JSON.stringify(tag)}, which is never restored.`)
    }
  }
  const revivers = { ...REVIVERS, Type: ([type, encoded]: [string, unknown]) => construct(type, encoded) }
  return unflatten(flat, revivers as Parameters<typeof unflatten>[1])
}

export function decode(text: string, holder: string, types: StateTypes): unknown {
  return revive(text, holder, (type, encoded) => {
    if (!Object.hasOwn(types, type)) throw new TypeNotRegisteredError(holder, [type])
    return types[type]?.decode(encoded as never)
  })
}

class Undecoded {
  constructor(readonly tagged: [type: string, encoded: unknown]) {}
}

/** Lays encoded objects over each other. It constructs none of the user's classes, so a commit may call it. */
export function mergeEncoded(texts: string[], name: string): EncodedState {
  const objects = texts.map((text) => revive(text, name, (...tagged) => new Undecoded(tagged)) as object)
  const merged = Object.fromEntries(objects.flatMap(Object.entries))
  return write(merged, name, (part) => (part instanceof Undecoded ? part.tagged : undefined))
}

/** JSON for people to read, with `{ $type, value }` for what JSON lacks. */
export function displayable(value: unknown): unknown {
  if (typeof value === 'bigint') return { $type: 'BigInt', value: value.toString() }
  if (typeof value === 'number' && !Number.isFinite(value)) return { $type: 'Number', value: String(value) }
  if (!isObject(value)) return value
  const kind = classOf(value)
  switch (kind) {
    case 'Object':
      return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, displayable(part)]))
    case 'Array':
      return (value as unknown[]).map(displayable)
    case 'Map':
    case 'Set':
      return { $type: kind, value: Array.from(value as Iterable<unknown>, displayable) }
    case 'Date':
    case 'URL':
      return { $type: kind, value: (value as Date | URL).toJSON() }
    default:
      return { $type: 'Bytes', value: Buffer.from(value as Uint8Array).toString('base64') }
  }
}

/** Constructs none of the user's classes, so it also shows a state that this build cannot restore. */
export function display(text: string): unknown {
  return displayable(revive(text, 'The state', (type, value) => ({ $type: type, value })))
}

// File parts may point to a URL.
const MESSAGE_TYPES: StateTypes = {
  URL: { is: (value) => classOf(value as object) === 'URL', encode: String, decode: (href: string) => new URL(href) },
}

/** Whatever is nested is kept as text, so that it can neither make the head too deep nor pass for a link. */
export function packMessage(message: Message): StoredMessage {
  if (!inspect(message, 'message', MESSAGE_TYPES).isJson) return encode(message, 'message', MESSAGE_TYPES).text
  const text = assertWithinSize(JSON.stringify(message), 'message')
  return Object.values(message).some(isObject) ? text : (JSON.parse(text) as Message)
}

export function unpackMessage(stored: StoredMessage): Message {
  // Its text names its files, and whoever needs their bytes reads them through files.ts.
  if (typeof stored !== 'string') return stored.files ? { role: stored.role, content: stored.content } : stored
  return (stored.startsWith('{') ? JSON.parse(stored) : decode(stored, 'A message', MESSAGE_TYPES)) as Message
}
