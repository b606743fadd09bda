// What the model is told of the date and the time.
import { MARK } from '../agent/model/mark'
import { nextClockChange, offsetAt, wallClock } from '../agent/time-zone'

const WEEKDAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday']
const OPENING = `${MARK} For the user it is now `

function shown(time: number, offset: string): string {
  const clock = wallClock(time, offset)
  return `${WEEKDAYS[clock.getUTCDay()]} ${clock.toISOString().slice(0, 16).replace('T', ' ')}`
}

/** It names the next change of clocks, because a model would otherwise give a later time today's offset. */
export function timeNote(now: number, timeZone: string): string {
  const offset = offsetAt(now, timeZone)
  const note = `${OPENING}${shown(now, offset)} in ${timeZone} (UTC${offset}).`
  const change = nextClockChange(now, timeZone)
  if (change === undefined) return note
  return `${note} The clocks change on ${shown(change, offset)}, and later times are UTC${offsetAt(change, timeZone)}.`
}

export const isTimeNote = (text: string): boolean => text.startsWith(OPENING)
