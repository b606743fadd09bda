import { clocksChange, itIsNow } from '../../words/time'
import { nextClockChange, offsetAt, wallClock } from '../time-zone'

/** It names the next change of clocks, because a model would otherwise give a later time today's offset. */
export function timeNote(now: number, timeZone: string): string {
  const offset = offsetAt(now, timeZone)
  const note = itIsNow(wallClock(now, offset), timeZone, offset)
  const change = nextClockChange(now, timeZone)
  return change === undefined ? note : `${note} ${clocksChange(wallClock(change, offset), offsetAt(change, timeZone))}`
}
