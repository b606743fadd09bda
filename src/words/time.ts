// What the model is told of the date and the time. agent/model/time-note.ts works the times out.
import { MARK } from './mark'

const WEEKDAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday']
const OPENING = `${MARK} For the user it is now `

/** The UTC fields of `clock` are what the user's clock shows. */
const shown = (clock: Date): string =>
  `${WEEKDAYS[clock.getUTCDay()]} ${clock.toISOString().slice(0, 16).replace('T', ' ')}`

export const itIsNow = (clock: Date, timeZone: string, offset: string): string =>
  `${OPENING}${shown(clock)} in ${timeZone} (UTC${offset}).`

export const clocksChange = (clock: Date, offset: string): string =>
  `The clocks change on ${shown(clock)}, and later times are UTC${offset}.`

export const isTimeNote = (text: string): boolean => text.startsWith(OPENING)
