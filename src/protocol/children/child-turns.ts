// What a finishing turn takes from its children and, if its thread is a child itself, gives to its parent.
import { isSettled, readCalls } from '../../record/calls'
import type { ActiveTurn, ChildReport, Head, Reply } from '../../record/head'
import { addUsage } from '../../record/usage'
import * as forModel from '../../words/for-model'
import { toolsThatActed } from '../calls/effects'
import type { TurnDraft } from '../draft'
import { postReport } from './thread-messages'

/** Counts the children's tokens as this turn's. It also takes their cards, if anyone will see its replies. */
export async function takeFromChildren({ head, items }: TurnDraft, active: ActiveTurn): Promise<void> {
  if (!head.children) return
  const { deadline, body, stop } = active.input
  const reader = head.parent ?? head.chat.address ?? head.task?.conversation ?? deadline
  const isSeen = (reader ?? (await items.load(body)).meta) !== undefined
  for (const child of head.ledger.open.filter((call) => call.kind === 'child')) {
    if (child.usage) addUsage(active.usage, child.usage)
    child.usage = undefined
    if (!isSeen || !child.cards) continue
    // A stopped turn asks nothing, but hands over what has been made.
    const kept: typeof child.cards = []
    for (const reply of child.cards) {
      if (stop && (await items.load(reply)).kind !== 'file') kept.push(reply)
      else active.cards.push({ reply })
    }
    child.cards = kept.length > 0 ? kept : undefined
  }
}

/** An unknown outcome holds the answer back too: told of it, the parent could hand the task to a new child. */
export function hasMoreToDo({ inbox, ledger }: Head, failed: boolean): boolean {
  const hasNews = inbox.waiting.some(({ executions, stepsOf }) => executions ?? stepsOf)
  // A handler that went on without its step will not run again.
  return hasNews || ledger.open.some(({ status, kind }) => !isSettled(status) && (failed || kind !== 'step'))
}

export async function reportToParent(
  draft: TurnDraft,
  { input, usage }: ActiveTurn,
  replies: Reply[],
  failed: boolean,
): Promise<void> {
  const { head } = draft
  const { parent } = head
  if (!parent) return
  const text = replies.flatMap((reply) => (reply.kind === 'text' ? reply.text : [])).join('\n\n')
  const cards = replies.filter(({ kind }) => kind !== 'text')
  // A reminder that one of its tools has set is no answer to the task.
  if (parent.ended || input.kind === 'say' || input.kind === 'prompt') {
    if (text === '' && cards.length === 0) return
    const isForUser = input.kind === 'say' || input.stop !== undefined || text === ''
    const news: ChildReport['news'] = isForUser
      ? { kind: 'say', text }
      : { kind: 'prompt', text: forModel.subAgentSaysMore(parent.path.at(-1), text) }
    return postReport(draft, { usage, news }, cards)
  }
  if (hasMoreToDo(head, failed)) return postReport(draft, { usage }, cards)
  parent.ended = 'answered'
  const calls = await readCalls(draft)
  const outcome = failed || input.stop ? { error: forModel.subAgentFailed(text, calls) } : { result: text }
  postReport(draft, { usage, outcome, acted: toolsThatActed(calls), personal: parent.personal }, cards)
}
