/** Each may be a state of several megabytes. */
const LARGE_READS_AT_ONCE = 4

/** The results in order, with only a few made ahead of the one who takes them. */
export async function* mapAhead<T, U>(
  source: Iterable<T> | AsyncIterable<T>,
  map: (item: T) => Promise<U>,
  atOnce = LARGE_READS_AT_ONCE,
): AsyncGenerator<U> {
  const begun: Promise<U>[] = []
  for await (const item of source) {
    const result = map(item)
    // A failure is thrown in its turn, which never comes if the taker stops first.
    result.catch(() => undefined)
    if (begun.push(result) >= atOnce) yield await begun.shift()!
  }
  while (begun.length > 0) yield await begun.shift()!
}

export async function mapAll<T, U>(list: T[], map: (item: T) => Promise<U>, atOnce?: number): Promise<U[]> {
  const results: U[] = []
  for await (const result of mapAhead(list, map, atOnce)) results.push(result)
  return results
}
