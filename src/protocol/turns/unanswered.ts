// A turn whose hold has run out fails, and its input is kept until an operator runs it again or dismisses it.
import { ThreadError } from '../../record/errors'
import type { ActiveTurn, Input, UnansweredTurn } from '../../record/head'
import { markActive, noteUnlinked } from '../../record/thread'
import * as forModel from '../../words/for-model'
import { doubtsAfter } from '../calls/doubts'
import { ownCallsOfTurn } from '../calls/ledger'
import { activeTurn, type TurnDraft } from '../draft'
import { ownInput } from '../inputs/inbox'
import { endTurn } from './ending'
import type { Failure } from './outcome'

/** As many as the inbox takes. The journal still has the text of older ones. */
const MAX_UNANSWERED = 100

/**
 * A failed turn that made calls stays in the history. Its input would then ask for those calls a second time.
 * The model may make them all the same, so whatever has acted for this request needs approval to act again.
 */
async function inputToRunAgain(draft: TurnDraft, active: ActiveTurn): Promise<Input> {
  const { input } = active
  const calls = await ownCallsOfTurn(draft, active)
  const doubts = [...(draft.head.ledger.doubts ?? []), ...doubtsAfter(calls)]
  if (calls.length === 0) return { ...input, key: '', doubts, ...(input.kind === 'message' && { replaces: undefined }) }
  const { text, replyTo } = await draft.items.load(input.body)
  return ownInput(draft, { text: forModel.finishAnswer(text), replyTo }, { kind: 'prompt', user: input.user, doubts })
}

export async function giveUpTurn(draft: TurnDraft, reason: UnansweredTurn['reason'], failure: Failure): Promise<void> {
  const { head, now } = draft
  const active = activeTurn(draft)
  // A caller who waits, or a sub-agent's parent, gets the failure and decides what to do. A temporary thread keeps nothing.
  if (active.input.deadline === undefined && !head.parent && !head.chat.conversation?.temporary) {
    const unanswered = { turn: active.turn, at: now, reason, input: await inputToRunAgain(draft, active) }
    head.inbox.unanswered = [...(head.inbox.unanswered ?? []), unanswered].slice(-MAX_UNANSWERED)
  }
  await endTurn(draft, { kind: 'failed', ...failure })
}

export function settleUnanswered(draft: TurnDraft, turn: number, action: 'retry' | 'dismiss'): void {
  const { inbox } = draft.head
  const found = inbox.unanswered?.find((one) => one.turn === turn)
  if (!found) throw new ThreadError('unanswered_turn_not_found', `Turn ${turn} is not listed as unanswered.`)
  const others = inbox.unanswered?.filter((one) => one !== found)
  inbox.unanswered = others?.length ? others : undefined
  if (action === 'dismiss') return noteUnlinked(draft)
  markActive(draft)
  inbox.waiting.push({ ...found.input, at: draft.now })
}
