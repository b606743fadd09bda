// An origin is noted in the commit that brings its text into the thread, so no crash can keep one without the other.
import type { ModelMessage } from 'ai'
import { filesIn } from '../../agent/activities'
import { partsOf } from '../../agent/model/parts'
import type { Call, Head, Input, InputBody, StoredOrigin } from '../../record/head'
import { spanOf } from '../../record/logs/segment-log'
import { originsOf, UNRECORDED, withOrigins } from '../../record/origins'
import { unpackMessage } from '../../record/state/codec'
import type { Origin, User } from '../../record/views'
import { factSaved } from '../../words/memory'
import type { TurnDraft } from '../draft'
import { isGuest } from '../inputs/address'
import { addCard } from './cards'

/** A build that keeps no origins drops the list, so that a later build does not take it for complete. */
export function noteOrigins({ head, rules }: TurnDraft, origins: StoredOrigin[]): void {
  head.history.origins = rules.keepsOrigins ? withOrigins(originsOf(head), origins) : undefined
}

/** What has put text before the model that this person did not write. */
export function originsFor(head: Head, asker: User | undefined): Origin[] {
  return originsOf(head).flatMap(({ kind, name, userId }) => (userId && userId === asker?.id ? [] : { kind, name }))
}

function speaker(user: User | undefined): StoredOrigin {
  return { kind: 'person', name: user?.name ?? user?.id ?? '(unknown)', userId: user?.id }
}

/** A caller of the HTTP API may bring a history along, whose answers and results came from anywhere. */
function broughtAlong({ messages = [] }: InputBody): Origin[] {
  return messages.flatMap((stored): Origin[] => {
    const message = unpackMessage(stored) as ModelMessage
    if (message.role === 'assistant' || message.role === 'tool') return [UNRECORDED]
    return partsOf(message).flatMap((part) => (part.type === 'file' ? file(part.filename) : []))
  })
}

const file = (name: string | undefined): Origin => ({ kind: 'file', name: name ?? '(unnamed)' })

function originsOfInput(head: Head, { kind, user }: Input, body: InputBody): StoredOrigin[] {
  if (kind === 'prompt' || kind === 'say') return [{ kind: 'operation', name: '(proactive message)' }]
  if (kind !== 'message') return []
  const owner = head.chat.conversation?.user
  return [
    ...(isGuest(head, user) ? [speaker(user), ...(owner ? [speaker(owner)] : [])] : []),
    ...(body.quotes ?? []).map(({ from = '(quoted)' }) => ({ kind: 'person', name: from }) as const),
    ...(filesIn(body) ?? []).map(({ name }) => file(name)),
    ...broughtAlong(body),
  ]
}

/** An empty history begins with no origins, unless a parent has passed some on or a sub-agent's answer is due. */
export function noteInputOrigins(draft: TurnDraft, input: Input, body: InputBody): void {
  const { head, rules } = draft
  if (!rules.keepsOrigins) return noteOrigins(draft, [])
  const isLinked = head.parent !== undefined || head.ledger.open.some(({ kind }) => kind === 'child')
  // A message that was interrupted before its screening is not in the history, but its text is still to come.
  const isHandedOn = [input, ...head.inbox.waiting].some((one) => one.kind === 'message' && one.unscreened)
  if (spanOf(head.history.log).count === 0 && !isLinked && !isHandedOn) head.history.origins = []
  noteOrigins(draft, originsOfInput(head, input, body))
}

/** A call that has not run, or that waits for a sign-in, is reported in Turnkeep's own words. */
function originsOfCall({ rules }: TurnDraft, call: Call): Origin[] {
  const awaitsSignIn = call.status === 'waiting' && call.waiting.on === 'signIn'
  if (call.attempts === 0 || awaitsSignIn || rules.memoryTools?.includes(call.toolName)) return []
  return [{ kind: call.kind === 'tool' && call.resolvedBy === 'operation' ? 'operation' : 'tool', name: call.toolName }]
}

/** The model is told of an approver's edits, and of their reason for a denial. */
async function approversWhoWrote({ items }: TurnDraft, call: Call): Promise<StoredOrigin[]> {
  const edits = await Promise.all((call.edits ?? []).map(({ edit }) => items.load(edit)))
  return [...edits.map(({ by }) => by), ...(call.approval?.reason ? [call.approval.decidedBy] : [])].map(speaker)
}

/** Notes the calls whose outcomes the model is about to get. */
export async function noteCallOrigins(draft: TurnDraft, calls: Call[]): Promise<void> {
  if (!draft.rules.keepsOrigins) return noteOrigins(draft, [])
  for (const call of calls)
    noteOrigins(draft, [...originsOfCall(draft, call), ...(await approversWhoWrote(draft, call))])
}

/** Outside text may have made the model save a fact, so Turnkeep itself shows the person what was saved. */
export async function showSavedFacts(draft: TurnDraft, calls: Call[]): Promise<void> {
  const { head, items, rules } = draft
  if (!rules.memoryTools?.includes('remember')) return
  for (const { toolName, status, input, requestedBy } of calls) {
    const maySave = toolName === 'remember' && (status === 'completed' || status === 'unknown')
    if (!maySave || originsFor(head, requestedBy).length === 0) continue
    const { fact } = (await items.load(input)) as { fact: string }
    addCard(draft, { kind: 'text', text: factSaved(fact) }, { stands: true })
  }
}
