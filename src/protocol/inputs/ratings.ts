// A rating is a record in the journal beside the turn that it rates, so it expires and is erased with that turn.
import type { Entry, JournalRecord } from '../../record/head'
import { addRecord, dropRecords, findRecord, turnsBetween } from '../../record/logs/journal'
import type { Rating } from '../../record/views'
import { ownEntries } from '../../record/work'
import type { TurnDraft } from '../draft'

/**
 * A person's later rating of a turn replaces their earlier. If no answer is known under that id, it may be among those
 * that are still `sending`.
 */
export async function rate(
  draft: TurnDraft,
  messageId: string,
  rating: Omit<Rating, 'time'>,
): Promise<'rated' | 'sending' | 'unknown'> {
  const { head, items, now } = draft
  const { reaction, text, user } = rating
  const sending = head.outbox.unsent.find(({ sentIds }) => sentIds?.includes(messageId))
  const sent = sending ?? (await findRecord(draft, 'delivery', ({ ids }) => ids?.includes(messageId) === true))
  const turn = sent?.turn
  const unmatched = ownEntries(head).length > 0 ? 'sending' : 'unknown'
  if (turn === undefined) return unmatched
  const ofTurn = turnsBetween(turn, turn)
  const rated = await findRecord(draft, 'turn', () => true, ofTurn)
  if (!rated) return unmatched

  const earlier = await findRecord(draft, 'rating', (other) => other.user?.id === user?.id, ofTurn)
  if (earlier) {
    const { data } = earlier
    if (data.reaction === reaction && (data.text && (await items.load(data.text))) === text) return 'rated'
    const isTheirs = (entry: Entry<JournalRecord>): boolean =>
      entry.turn === turn && entry.data.kind === 'rating' && entry.data.user?.id === user?.id
    await dropRecords(draft, isTheirs, ofTurn)
  }
  const comment = text === undefined ? undefined : items.keep(text)
  const { version } = rated.data.provenance ?? {}
  addRecord(draft, turn, { kind: 'rating', reaction, text: comment, user, ratedAt: now, version }, rated.at)
  const { first = turn, last = turn } = head.journal.rated ?? {}
  head.journal.rated = { at: now, first: Math.min(first, turn), last: Math.max(last, turn) }
  draft.report('turn.rated', { turn, reaction })
  return 'rated'
}
