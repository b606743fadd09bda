import { TurnkeepError } from '../errors'

export type Duration = { [Unit in 'days' | 'hours' | 'minutes' | 'seconds']?: number }

const UNIT_MS: Record<string, number> = { days: 86_400_000, hours: 3_600_000, minutes: 60_000, seconds: 1000 }
/** A thousand years, which keeps every deadline a valid date. */
const MAX_MS = 365_000 * 86_400_000

/** `what` names the value in the error, as in `"timeout"`. */
export function durationMs(duration: Duration, what: string, code = 'invalid_duration'): number {
  const parts = Object.entries(duration ?? {}).map(([unit, count = 0]) =>
    typeof count === 'number' ? count * (UNIT_MS[unit] ?? NaN) : NaN,
  )
  if (parts.length === 0 || !parts.every((ms) => ms >= 0 && ms <= MAX_MS)) {
    throw new TurnkeepError(code, `${what} takes days, hours, minutes or seconds, as in { hours: 2 }.`)
  }
  return Math.round(parts.reduce((sum, ms) => sum + ms))
}
