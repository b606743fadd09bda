// JSON allows integers of any size, and `JSON.parse` rounds those beyond 2^53: the id of one record becomes another's.

/** Nearly all JSON has no value like this, and costs only this one search. */
const MAY_BE_LARGE = /(?:^|[:,[])\s*-?(?:\d{16}|[\d.]+[eE]\+?\d)/
/** An escape, a quotation mark, or a number that is long or has an exponent. */
const TOKEN = /\\.|"|(?<![\d.eE+-])-?\d(?:\d{15}|[\d.]*[eE])[\d.eE+-]*/g

export interface LargeNumber {
  /** Such as `orders.0.id`. Empty if the number is the whole value. */
  path: string
  digits: string
}

interface Options {
  /** The text was written from doubles, so a large integer that looks exact may have been rounded already. */
  mayBeRounded?: boolean
}

/**
 * The text, with quotation marks around each number that would lose digits of its whole part. The library's own parser
 * is not used, since it builds a string letter by letter, and a body may hold a file of many megabytes.
 */
export async function quoteLargeNumbers(json: string, { mayBeRounded }: Options = {}): Promise<string> {
  if (!MAY_BE_LARGE.test(json)) return json
  const { compareNumber, isNumber } = await import('lossless-json')
  let inString = false
  return json.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString
    if (inString || !isNumber(token)) return token
    const double = Number(token)
    if (Math.abs(double) <= Number.MAX_SAFE_INTEGER) return token
    const isKept = Number.isFinite(double) && !mayBeRounded && compareNumber(token, String(double)) === 0
    return isKept ? token : `"${token}"`
  })
}

function firstQuoted(rounded: unknown, exact: unknown): { keys: string[]; digits: string } | undefined {
  if (typeof rounded === 'number' && typeof exact === 'string') return { keys: [], digits: exact }
  if (typeof rounded !== 'object' || rounded === null) return undefined
  for (const [key, part] of Object.entries(rounded)) {
    const found = firstQuoted(part, (exact as Record<string, unknown>)[key])
    if (found) return { ...found, keys: [key, ...found.keys] }
  }
  return undefined
}

/** Like `JSON.parse`, but a number that would be rounded becomes a string of its digits. `large` names the first. */
export async function parseExact(json: string, options?: Options): Promise<{ value: unknown; large?: LargeNumber }> {
  const rounded: unknown = JSON.parse(json)
  const quoted = await quoteLargeNumbers(json, options)
  if (quoted === json) return { value: rounded }
  const value: unknown = JSON.parse(quoted)
  const found = firstQuoted(rounded, value)
  return { value, large: found && { path: found.keys.join('.').slice(0, 200), digits: found.digits.slice(0, 100) } }
}
