import type { Records } from '../../record/commits/records'
import { ThreadError } from '../../record/errors'
import type { StoredEvent } from '../../record/head'
import { commitAndIndex } from '../../record/indexes/index-writes'
import { appendEvent, clearEvents, closeTurn, readEvents, readTurns } from '../../record/logs/journal'
import { addCheckpoint } from '../../record/state/checkpoints'
import { toJson } from '../../record/state/savable'
import { markActive } from '../../record/thread'
import type { Envelope, JournalTurn, ThreadEvent } from '../../record/views'

const EVENT_TYPES: ThreadEvent['type'][] = [
  ...(['input', 'text', 'step', 'toolStart', 'toolEnd'] as const),
  ...(['approval', 'compaction', 'retry', 'error', 'turnEnd'] as const),
]

export function assertTurnNumber(turn: number): void {
  if (!Number.isInteger(turn) || turn < 1 || turn > 2 ** 31) {
    throw new ThreadError('invalid_turn', `Turns are whole numbers from 1 to 2^31, and ${String(turn)} is not one.`)
  }
}

/** A thread's journal: what happened in each turn. */
export class EventStore {
  /** @internal */
  constructor(private readonly records: Records) {}

  /**
   * Opens the turn if need be, and gives the envelope as stored, with its sequence number. An `id` makes the call
   * safe to repeat. Throws `TurnFinishedError`.
   */
  async append(
    threadId: string,
    turn: number,
    { id, time, event }: { id?: string; time?: string | Date; event: ThreadEvent },
  ): Promise<Envelope> {
    assertTurnNumber(turn)
    const at = time === undefined ? undefined : new Date(time).getTime()
    if (!EVENT_TYPES.includes(event?.type) || Number.isNaN(at)) {
      const types = EVENT_TYPES.join(', ')
      throw new ThreadError('invalid_event', `An envelope has a valid "time" or none, and an "event" of type ${types}.`)
    }
    const stored = toJson({ ...event, eventId: id }, 'event') as StoredEvent
    return commitAndIndex(this.records, threadId, (draft) => {
      markActive(draft)
      return appendEvent(draft, turn, stored, at)
    })
  }

  /** A barrier: the turn takes no more events, and leaves a checkpoint. Throws `TurnAlreadyFinishedError`. */
  async finishTurn(threadId: string, turn: number): Promise<void> {
    assertTurnNumber(turn)
    await commitAndIndex(this.records, threadId, async (draft) => {
      if (draft.head.active?.turn === turn) {
        throw new ThreadError('turn_running', `The agent is running turn ${turn}, and will finish it itself.`)
      }
      markActive(draft)
      await closeTurn(draft, turn)
      addCheckpoint(draft, draft.head.checkpoint?.state, turn)
    })
  }

  async getTurn(threadId: string, turn: number): Promise<JournalTurn | undefined> {
    assertTurnNumber(turn)
    return (await this.records.view(threadId, (thread) => readTurns(thread, turn, turn)))[0]
  }

  /** Ascending, open turns included. */
  getTurns(threadId: string, { from, to }: { from?: number; to?: number } = {}): Promise<JournalTurn[]> {
    return this.records.view(threadId, (thread) => readTurns(thread, from, to))
  }

  /** In order of sequence number: those of one turn, or of all. */
  async getEvents(threadId: string, { turn, after = 0 }: { turn?: number; after?: number } = {}): Promise<Envelope[]> {
    if (turn === undefined) return this.records.view(threadId, (thread) => readEvents(thread, after))
    return ((await this.getTurn(threadId, turn))?.events ?? []).filter(({ sequence }) => sequence > after)
  }

  /** Removes all turns but one that the agent is running. Sequence numbers go on rising afterwards. */
  clear(threadId: string): Promise<void> {
    return commitAndIndex(this.records, threadId, clearEvents)
  }
}
