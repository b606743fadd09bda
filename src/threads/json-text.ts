// JSON that is too large to hold. Nothing is read until the text before it has been taken.

/** JSON text in pieces. As a value within `jsonObject` or `jsonArray`, it stands for what it spells. */
export type JsonText = AsyncGenerator<string>

const isText = (value: unknown): value is JsonText =>
  typeof value === 'object' && value !== null && Symbol.asyncIterator in value

async function* member(opening: string, value: unknown): JsonText {
  if (!isText(value)) return yield opening + JSON.stringify(value)
  yield opening
  yield* value
}

/** Spells the value at once, and lets go of it. */
export function jsonOf(value: unknown): JsonText {
  return pieces([JSON.stringify(value)])
}

async function* pieces(texts: string[]): JsonText {
  yield* texts
}

/** A value that is loaded when its place is reached. */
export async function* jsonLater(load: () => Promise<unknown>): JsonText {
  yield* member('', await load())
}

export async function* jsonArray(values: Iterable<unknown> | AsyncIterable<unknown>): JsonText {
  yield '['
  let count = 0
  for await (const value of values) yield* member(count++ > 0 ? ',' : '', value)
  yield ']'
}

export async function* jsonEntries(entries: Iterable<[string, unknown]> | AsyncIterable<[string, unknown]>): JsonText {
  yield '{'
  let count = 0
  for await (const [name, value] of entries) {
    if (value !== undefined) yield* member(`${count++ > 0 ? ',' : ''}${JSON.stringify(name)}:`, value)
  }
  yield '}'
}

export const jsonObject = (fields: object): JsonText => jsonEntries(Object.entries(fields))
