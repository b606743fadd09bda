import { UnsavableValueError } from '../errors'
import type { StateTypes } from '../views'

const MAX_DEPTH = 256
const MAX_BYTES = 16 * 1024 * 1024

/** The name of an object's class. Going by name, and not by `instanceof`, also holds for objects of another realm. */
export function classOf(value: object): string {
  const prototype = Object.getPrototypeOf(value) as { constructor?: { name?: string } } | null
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return 'Object'
  const name = prototype.constructor?.name ?? ''
  const builtIn = Buffer.isBuffer(value) || Object.prototype.toString.call(value) === `[object ${name}]`
  // A class of the user's that is called Map is not one.
  return builtIn && name !== 'Object' ? name : `class ${name || '(anonymous)'}`
}

export function typeOf(value: unknown, types: StateTypes): string | undefined {
  if (typeof value !== 'object' || value === null) return undefined
  return Object.keys(types).find((name) => types[name]?.is(value))
}

const LEAVES = new Set(['Date', 'Uint8Array', 'Buffer', 'ArrayBuffer'])

function childrenOf(value: object, kind: string): [accessor: string, child: unknown][] | undefined {
  if (LEAVES.has(kind)) return []
  switch (kind) {
    case 'Object':
      return Object.entries(value).map(([key, child]) => [
        /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`,
        child,
      ])
    case 'Array':
    case 'Set':
      return Array.from(value as Iterable<unknown>, (child, index) => [`[${index}]`, child])
    case 'Map':
      return [...(value as Map<unknown, unknown>)].flatMap(([key, child], index): [string, unknown][] => [
        [`.keys()[${index}]`, key],
        [typeof key === 'string' ? `.get(${JSON.stringify(key)})` : `.values()[${index}]`, child],
      ])
  }
  return undefined
}

/** Refuses, with its path, whatever could not be restored. Says whether JSON alone would keep the value. */
export function inspect(root: unknown, name: string, types: StateTypes): { isJson: boolean } {
  const done = new Set<object>()
  const ancestors = new Set<object>()
  let isJson = true

  const visit = (value: unknown, path: string): void => {
    if (typeof value === 'function' || typeof value === 'symbol') {
      throw new UnsavableValueError(path, `it is a ${typeof value}.`)
    }
    if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) isJson = false
    if (typeof value !== 'object' || value === null || done.has(value)) return
    if (ancestors.has(value)) throw new UnsavableValueError(path, 'it contains itself.')
    if (ancestors.size >= MAX_DEPTH) throw new UnsavableValueError(name, `it is more than ${MAX_DEPTH} levels deep.`)

    const type = typeOf(value, types)
    const kind = classOf(value)
    const children: [string, unknown][] | undefined =
      type === undefined ? childrenOf(value, kind) : [['', types[type]?.encode(value as never)]]
    if (!children) {
      const className = kind.replace(/^class /, '')
      throw new UnsavableValueError(path, `its class, ${className}, is not registered. Add it to "types".`)
    }
    if (type !== undefined || (kind !== 'Object' && kind !== 'Array')) isJson = false

    ancestors.add(value)
    for (const [accessor, child] of children) visit(child, path + accessor)
    ancestors.delete(value)
    done.add(value)
  }

  visit(root, name)
  return { isJson }
}

export function assertWithinSize(text: string, name: string): string {
  if (Buffer.byteLength(text) > MAX_BYTES) throw new UnsavableValueError(name, 'it is larger than 16 MB.')
  return text
}

/** A tool's input or result as JSON, by the rules of `JSON.stringify`, with a BigInt as its digits. */
export function toJson(value: unknown, name: string): unknown {
  let text: string | undefined
  try {
    text = JSON.stringify(value, (_key, part: unknown) => (typeof part === 'bigint' ? part.toString() : part))
  } catch {
    throw new UnsavableValueError(name, `it contains itself, or is more than ${MAX_DEPTH} levels deep.`)
  }
  const json: unknown = JSON.parse(assertWithinSize(text ?? 'null', name))
  inspect(json, name, {})
  return json
}
