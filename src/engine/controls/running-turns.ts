// What a turn costs is known only when it has ended. So under a budget an instance runs only as many turns at once as
// the tokens that are left can pay for, and the others wait until those have been counted.
import type { Records } from '../../record/commits/records'

/** This many may run however little is left, which is how far an instance can overshoot. */
const AT_LEAST = 3
/** A turn that has not asked the model for this long is busy with a slow tool, or has moved to another instance. */
const IDLE_MS = 30_000
export const LOOK_AGAIN_MS = 100

export interface RunningTurn {
  turn: number
  payer: string
  /** Absent during a step of the model. */
  idleSince?: number
}

export class RunningTurns {
  readonly #byThread = new Map<string, RunningTurn>()
  #prunedAt = -Infinity
  /** When a turn that someone waits for last found that the app's budget had no place. */
  #wantedAt = -Infinity

  constructor(private readonly records: Records) {}

  /**
   * Each running turn is reckoned at `turnTokens`. `left` is infinite where there is no budget. A turn that someone
   * waits for `isUrgent`, and gets the next place that is free.
   */
  hasRoom(payer: string, left: { person: number; app: number }, turnTokens: number, isUrgent: boolean): boolean {
    this.#prune()
    const now = this.records.clock.now()
    const fits = (running: number, tokens: number): boolean => running < Math.max(AT_LEAST, tokens / turnTokens)
    if (!isUrgent && now - this.#wantedAt <= 2 * LOOK_AGAIN_MS) return false
    const own = [...this.#byThread.values()].filter((running) => running.payer === payer)
    if (!fits(own.length, left.person)) return false
    if (fits(this.#byThread.size, left.app)) return true
    if (isUrgent) this.#wantedAt = now
    return false
  }

  beginStep(threadId: string, running: RunningTurn): void {
    this.#byThread.set(threadId, running)
  }

  /** The turn's next step may have begun already, ahead of this one's commit. */
  endStep(threadId: string, running: RunningTurn, goesOn: boolean): void {
    if (this.#byThread.get(threadId) !== running) return
    if (goesOn) running.idleSince = this.records.clock.now()
    else this.#byThread.delete(threadId)
    this.#prune()
  }

  #prune(): void {
    const now = this.records.clock.now()
    if (now - this.#prunedAt < LOOK_AGAIN_MS) return
    this.#prunedAt = now
    for (const [threadId, { turn, idleSince }] of this.#byThread) {
      if (idleSince === undefined) continue
      const isOver = now - idleSince > IDLE_MS || this.records.cached(threadId)?.head.active?.turn !== turn
      if (isOver) this.#byThread.delete(threadId)
    }
  }
}
