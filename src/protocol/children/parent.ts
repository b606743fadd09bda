// How a child thread begins and is dismissed, and how its parent takes its reports.
import { findCall, hasStatus, isSettled, openCall, readCalls } from '../../record/calls'
import {
  exists,
  type Call,
  type ChildCall,
  type ChildReport,
  type Head,
  type Input,
  type ParentLink,
  type Reply,
} from '../../record/head'
import { hasBegun, noteBegun } from '../../record/logs/recent-keys'
import { inputKey } from '../../record/names'
import { UNRECORDED } from '../../record/origins'
import { runsWorkflow } from '../../record/tasks'
import { markActive, type Thread } from '../../record/thread'
import { addUsage, noUsage } from '../../record/usage'
import type { User } from '../../record/views'
import { inputsOf, waitsOf } from '../../record/work'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { inheritDoubts } from '../calls/doubts'
import { isOfActiveTurn, moveCall } from '../calls/ledger'
import type { TurnDraft } from '../draft'
import { isUnderWay, ownInput } from '../inputs/inbox'
import { post } from '../replies/outbox'
import { noteOrigins } from '../turns/origins'
import { stopTurn } from '../turns/stop'
import { effectsToTell } from '../turns/tell-effects'
import { settle, settleWithResult } from '../waits'
import { postReport } from './thread-messages'

/** What the parent's model is told of a call that goes on without it. */
export function noteOnProgress({ inDoubt, asks }: ChildCall): string {
  if (inDoubt) return forModel.SUB_AGENT_UNSURE
  return asks?.length ? forModel.SUB_AGENT_ASKS : forModel.SUB_AGENT_WORKS
}

export interface ChildTask {
  parent: Thread
  call: Call
  task: string
  traceparent?: string
}

/** Gives false if the child has been begun before, or must never be. */
export function beginChild(draft: TurnDraft, { parent, call, task, traceparent }: ChildTask): boolean {
  const { head } = draft
  if (head.version.revision > 0) return false
  const { life, chat, parent: above } = parent.head
  markActive(draft)
  head.parent = {
    ...{ threadId: parent.id, generation: life.generation, executionId: call.id },
    rootId: above?.rootId ?? parent.id,
    path: [...(above?.path ?? []), call.toolName],
  }
  head.chat = structuredClone({ conversation: chat.conversation, address: chat.address, clients: chat.clients })
  // A workflow may have built the task from events, forms and results.
  head.history.origins = runsWorkflow(parent.head)
    ? [{ kind: 'operation', name: '(workflow)' }]
    : parent.head.history.origins
  head.origin = parent.head.origin
  inheritDoubts(draft, parent.head, call)
  head.inbox.accepted++
  head.inbox.waiting.push(ownInput(draft, { text: task }, { kind: 'message', user: call.requestedBy, traceparent }))
  return true
}

/** A turn that is stopped tells of its own calls and its news, and a child's child of its own. */
async function reportEarlierEffects(draft: TurnDraft): Promise<void> {
  const { active } = draft.head
  const news = inputsOf(draft.head).flatMap(({ executions = [] }) => executions)
  const untold = (await readCalls(draft)).filter(
    (call) => call.turn !== active?.turn && !news.includes(call.id) && (call.kind !== 'child' || call.answered),
  )
  const effects = effectsToTell(untold)
  if (effects.length > 0) postReport(draft, { news: { kind: 'say', text: forPeople.stopped(effects) } })
}

/** The parent wants no answer any more. What has begun is left to end, and is told as news. */
export async function dismiss(draft: TurnDraft): Promise<void> {
  const { head } = draft
  if (!head.parent || head.parent.ended) return
  head.parent.ended = 'dismissed'
  await reportEarlierEffects(draft)
  for (const input of head.inbox.waiting) input.stop ??= 'user'
  if (head.active) await stopTurn(draft, { turn: head.active.turn }, 'user')
  // What another system has begun cannot be withdrawn, and a reminder stands.
  for (const { id, on } of waitsOf(head)) {
    if (on !== 'event' && on !== 'time')
      settle(draft, id, { kind: 'withdrawn', untold: true, why: forModel.TASK_WITHDRAWN })
  }
}

function show(draft: TurnDraft, cards: Reply[], news?: ChildReport['news']): void {
  const { parent, chat, journal } = draft.head
  if (!parent) return chat.address && post(draft, journal.lastTurn, cards)
  // The child's own word may stand for its whole line, so it is passed on as it is.
  const late = parent.ended && { kind: 'say' as const, text: '' }
  if (!late || news || cards.length > 0) postReport(draft, { news: news ?? late }, cards)
}

/** A repeat of the same report is known by its key, also in a sub-agent that only passes the news on. */
async function takeNews(
  draft: TurnDraft,
  id: string,
  news: NonNullable<ChildReport['news']>,
  cards: Reply[],
  user: User | undefined,
): Promise<void> {
  const { head } = draft
  const key = inputKey(id)
  if (isUnderWay(head, key) || (await hasBegun(draft, key))) return
  if (head.parent) {
    noteBegun(head, key)
    return show(draft, cards, news)
  }
  show(draft, cards)
  const kind = news.text === '' ? 'activity' : news.kind
  head.inbox.waiting.push({
    ...ownInput(draft, { text: news.text }, { kind, user: kind === 'prompt' ? user : undefined }),
    key,
  })
}

/** A report that comes a second time changes nothing. */
export async function takeReport(
  draft: TurnDraft,
  from: ParentLink,
  report: ChildReport,
  cards: Reply[],
): Promise<void> {
  const { head, items } = draft
  const { number, usage, outcome, acted, unsure, doubts = unsure ? [{}] : [], news } = report
  if (!exists(head) || head.life.generation !== from.generation) return
  const id = `child ${from.executionId} ${number}`
  const call = await findCall(draft, from.executionId)
  const user = call?.requestedBy
  if (outcome ?? news) noteOrigins(draft, report.origins ?? [UNRECORDED])
  if (news) return takeNews(draft, id, news, cards, user)
  if (call?.kind !== 'child' || number <= (call.heard ?? 0)) return
  if (isSettled(call.status)) {
    // The report has crossed the dismissal, so the child will not say again what it did.
    if (!outcome) return
    const answer = 'error' in outcome ? outcome.error : outcome.result
    const text = forModel.subAgentHadEnded(call.toolName, answer)
    return takeNews(draft, id, { kind: 'prompt', text }, cards, user)
  }

  const isUnsure = doubts.length > 0
  const becomesUnsure = isUnsure && !call.inDoubt
  call.inDoubt = isUnsure || undefined
  if (isUnsure) call.doubts = doubts
  Object.assign(call, { heard: number, paused: !outcome, answered: outcome !== undefined, acted })
  if (usage) addUsage((call.usage ??= noUsage()), usage)
  for (const card of cards) {
    if (card.kind === 'approval') (call.asks ??= []).push({ threadId: card.threadId, executionId: card.executionId })
  }
  // Cards follow the words of the turn that reports the call. A caller of the API gets them with its next answer.
  const hasTurn = outcome !== undefined || call.status !== 'waiting' || isOfActiveTurn(head, call)
  if (hasTurn || !(head.parent ?? head.chat.address)) {
    call.cards = [...(call.cards ?? []), ...cards.map((card) => items.keep(card))]
  } else {
    show(draft, cards)
  }
  if (report.personal) call.personal = true
  if (outcome) {
    settleWithResult(draft, call, outcome)
  } else if (!hasTurn && becomesUnsure && !head.parent) {
    await takeNews(draft, id, { kind: 'prompt', text: forModel.subAgentBecameUnsure(call.toolName) }, [], user)
  }
}

/** This runs before a child is erased by itself. The call counts as unanswered, so a child that survives is dismissed. */
export function giveUpChild(draft: TurnDraft, { executionId }: ParentLink): void {
  const call = openCall(draft.head, executionId)
  if (call?.kind !== 'child' || call.answered || isSettled(call.status)) return
  call.cards = undefined
  settleWithResult(draft, call, { error: forModel.SUB_AGENT_ERASED })
}

type Ask = NonNullable<ChildCall['asks']>[number]

/** The open call whose child has asked for this approval. */
export function findAsk({ ledger }: Head, executionId: string): { call: ChildCall; ask: Ask } | undefined {
  for (const call of ledger.open) {
    if (call.kind !== 'child') continue
    const ask = call.asks?.findLast((one) => one.executionId === executionId)
    if (ask && !isSettled(call.status)) return { call, ask }
  }
  return undefined
}

/** The input's turn makes the call again, which passes the decision on and waits for what the child does with it. */
export function decideForChild(draft: TurnDraft, input: Input, call: ChildCall, ask: Ask, approved: boolean): void {
  Object.assign(ask, { approved, by: input.user })
  if (call.status === 'inFlight') call.missedBy = call.attempts
  else call.paused = false
  if (hasStatus(call, 'waiting')) moveCall(draft, call, 'resume')
  input.executions = [...new Set(input.executions?.map((id) => (id === ask.executionId ? call.id : id)))]
}
