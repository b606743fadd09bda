// What a running turn has to show beside its own words. It is sent when the turn ends.
import type { ActiveTurn, Reply } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { activeTurn, type TurnDraft } from '../draft'

export function addCard(draft: TurnDraft, reply: Reply, how?: Omit<ActiveTurn['cards'][number], 'reply'>): void {
  activeTurn(draft).cards.push({ reply: draft.items.keep(reply), ...how })
}

/** Tells the person of a problem that the turn outlives, and notes it in the journal. */
export function tellOfProblem(draft: TurnDraft, code: string, text: string): void {
  addEvent(draft, activeTurn(draft).turn, { type: 'error', code, message: text })
  addCard(draft, { kind: 'text', text })
}
