// When a schedule is due. croner finds the times on a wall clock. Turning those into instants is done here, because
// near a change of the clocks its own answer depends on the zone, and may lie in the past.
import { Cron } from 'croner'
import { messageOf, TurnkeepError } from '../errors'
import type { Schedule } from './agent'

const DAY_MS = 86_400_000

export class Calendar {
  /** Differs between two calendars that may have different times. */
  readonly rule: string
  readonly #cron: Cron
  readonly #zone: Intl.DateTimeFormat
  readonly #everyHour: boolean
  /** By day, because asking for one is slow. */
  readonly #offsets = new Map<number, [before: number, after: number]>()

  constructor(name: string, { cron, timeZone = 'UTC' }: Pick<Schedule, 'cron' | 'timeZone'>) {
    const invalid = (problem: string): Error => new TurnkeepError('invalid_agent', `Schedule "${name}": ${problem}`)
    // croner takes "?" for the time at which the process started, which differs between instances.
    const fields = String(cron).trim().replaceAll('?', '*').split(/\s+/)
    const pattern = fields.join(' ')
    try {
      if (pattern.includes(':')) throw new Error('It is a time of day or a date.')
      this.#cron = new Cron(pattern, { utcOffset: 0 })
    } catch (error) {
      const detail = messageOf(error).replace(/^\w+: /, '')
      throw invalid(`"cron" takes minute, hour, day, month and weekday, as in '0 8 * * 1-5'. ${detail}`)
    }
    if (this.#wallAfter(0) === Infinity) throw invalid(`"cron" is '${pattern}', a time that never comes.`)
    try {
      this.#zone = new Intl.DateTimeFormat('en-US', { timeZone: timeZone.trim(), timeZoneName: 'longOffset' })
    } catch {
      throw invalid(`"timeZone" is an IANA name such as 'Europe/Oslo', and ${JSON.stringify(timeZone)} is not one.`)
    }
    this.#everyHour = /^@hourly$/i.test(pattern) || ['*', '*/1', '0-23'].includes(fields.at(-4) ?? '')
    this.rule = `${pattern} ${this.#zone.resolvedOptions().timeZone}`
  }

  /** The first occurrence that is later than this time. */
  after(time: number): number {
    const offsets = this.#offsetsNear(time)
    let first = Infinity
    let wall = this.#wallAfter(time + Math.min(...offsets))
    // Around a change of the clocks, a later time on the wall may be the earlier instant.
    for (; wall < Infinity && wall - Math.max(...this.#offsetsNear(wall)) < first; wall = this.#wallAfter(wall)) {
      first = Math.min(first, ...this.#instantsOf(wall).filter((at) => at > time))
    }
    return first
  }

  has(time: number): boolean {
    return this.after(time - 1) === time
  }

  /** As `after`, but of the occurrences that are past it leaves out all but the last `kept`. */
  afterAtMost(time: number, now: number, kept: number): number {
    for (let span = 1000 * kept; ; span *= 2) {
      const from = Math.max(time, now - span)
      const past: number[] = []
      let at = this.after(from)
      for (; at <= now; at = this.after(at)) past.push(at)
      if (past.length >= kept || from === time) return past.slice(-kept)[0] ?? at
    }
  }

  /** A time that is skipped comes as if the clocks had not moved yet. One that comes twice counts the first time. */
  #instantsOf(wall: number): number[] {
    const offsets = this.#offsetsNear(wall)
    if (offsets[0] === offsets[1]) return [wall - offsets[0]]
    const instants = offsets.map((offset) => wall - offset).filter((at) => at + this.#offsetAt(at) === wall)
    // What runs in every hour follows real time, so it neither pauses nor doubles.
    return this.#everyHour ? instants : [instants[0] ?? wall - offsets[0]]
  }

  #wallAfter(wall: number): number {
    return this.#cron.nextRun(new Date(wall))?.getTime() ?? Infinity
  }

  #offsetsNear(time: number): [before: number, after: number] {
    const day = Math.floor(time / DAY_MS)
    const offsets = this.#offsets.get(day) ?? [this.#offsetAt((day - 1) * DAY_MS), this.#offsetAt((day + 2) * DAY_MS)]
    this.#offsets.set(day, offsets)
    return offsets
  }

  #offsetAt(time: number): number {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(this.#zone.format(time)) ?? []
    return (sign === '-' ? -60_000 : 60_000) * (Number(hours) * 60 + Number(minutes))
  }
}
