// Time zones and locales as clients name them, and what the clocks of a zone show.

const MINUTE = 60_000
const FORTNIGHT = 14 * 86_400_000
/** A change of clocks is looked for this far ahead. */
const HORIZON = 13 * FORTNIGHT

/** A formatter is slow to make. Only real zones get in, in one letter case, so there are a few hundred at most. */
const formats = new Map<string, { format: Intl.DateTimeFormat; name: string }>()

function formatOf(timeZone: string): { format: Intl.DateTimeFormat; name: string } {
  const key = timeZone.toLowerCase()
  const known = formats.get(key)
  if (known) return known
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' })
  const made = { format, name: format.resolvedOptions().timeZone }
  formats.set(key, made)
  return made
}

/** The zone's IANA name, from one in any letter case. Undefined if there is no such zone. */
export function timeZoneNamed(given: unknown): string | undefined {
  if (typeof given !== 'string') return undefined
  const typed = given.trim()
  try {
    const { name } = formatOf(typed)
    // Node gives some zones a former name, such as Asia/Calcutta for Asia/Kolkata.
    return name.toLowerCase() === typed.toLowerCase() || !/^[A-Z][a-z]+\/[A-Z][a-z]/.test(typed) ? name : typed
  } catch {
    return undefined
  }
}

/** The BCP 47 tag, also from a form such as `nb_no`. Undefined if it is none. */
export function localeNamed(given: unknown): string | undefined {
  if (typeof given !== 'string' || given.length > 64) return undefined
  try {
    return Intl.getCanonicalLocales(given.trim().replaceAll('_', '-'))[0]
  } catch {
    return undefined
  }
}

/** What can be used of a client's word. Undefined if nothing can. */
export function clientNamed(given: {
  timeZone?: unknown
  locale?: unknown
}): { timeZone?: string; locale?: string } | undefined {
  const [timeZone, locale] = [timeZoneNamed(given.timeZone), localeNamed(given.locale)]
  return (timeZone ?? locale) ? { ...(timeZone && { timeZone }), ...(locale && { locale }) } : undefined
}

/** Such as `+13:00`. */
export function offsetAt(time: number, timeZone: string): string {
  if (timeZone === 'UTC') return '+00:00'
  return /[+-]\d\d:\d\d/.exec(formatOf(timeZone).format.format(time))?.[0] ?? '+00:00'
}

/** What a clock with this offset shows, as a `Date` whose UTC fields are to be read. */
export function wallClock(time: number, offset: string): Date {
  return new Date(time - Date.parse(`1970-01-01T00:00${offset}`))
}

/** The first minute with another offset, if the clocks change within half a year. */
export function nextClockChange(now: number, timeZone: string): number | undefined {
  const offset = offsetAt(now, timeZone)
  let before = Math.floor(now / MINUTE) * MINUTE
  while (offsetAt(before + FORTNIGHT, timeZone) === offset) {
    before += FORTNIGHT
    if (before > now + HORIZON) return undefined
  }
  let after = before + FORTNIGHT
  while (after - before > MINUTE) {
    const middle = before + Math.floor((after - before) / MINUTE / 2) * MINUTE
    if (offsetAt(middle, timeZone) === offset) before = middle
    else after = middle
  }
  return after
}
