// How inputs enter a thread, and how the next one becomes a turn.
import { filesIn } from '../../agent/activities'
import { openCall } from '../../record/calls'
import { ThreadError, threadNotFound } from '../../record/errors'
import {
  emptyLog,
  exists,
  type ActiveTurn,
  type Address,
  type Conversation,
  type Head,
  type Input,
  type InputBody,
  type InputFields,
  type StoredState,
} from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { hasBegun, lastBegun, noteBegun } from '../../record/logs/recent-keys'
import { API_CHANNELS } from '../../record/names'
import { markActive } from '../../record/thread'
import { noUsage } from '../../record/usage'
import type { InputKind, User } from '../../record/views'
import { inputsOf } from '../../record/work'
import { doubtsAbout } from '../calls/doubts'
import type { TurnDraft } from '../draft'
import { move } from '../moves'
import { noteInputOrigins } from '../turns/origins'
import { noteChat } from './address'
import { noteClient } from './clients'

const MAX_WAITING = 100
/** A stateless call brings its whole history. As a thread's first item, that would cost up to five more writes. */
const FIRST_INLINE_LENGTH = 32 * 1024
export const LATE_MS = 120_000

export interface Submission {
  /** From `threadIdFor(channelId, conversationId)`, in record/names.ts. */
  threadId: string
  /** What a redelivery has in common with the first delivery. Without it every submission is new. */
  id?: string
  kind: Exclude<InputKind, 'execution'>
  body: InputBody
  user?: User
  /** Creates the thread if need be. Without it an unknown or erased thread is `thread_not_found`. */
  conversation?: Conversation
  /** Where replies go from now on. It also ends `uninstalled`. Without one, an uninstalled bot is `bot_uninstalled`. */
  address?: Address
  /** Refused with `thread_moved` unless this is the key of the last input submitted to the thread. */
  after?: string
  /** The key of an earlier message. This one takes its place, and that of all that followed: see rewind.ts. */
  replaces?: string
  /** Answers to approval requests, by the caller of the HTTP API. They commit with the input. */
  decisions?: { executionId: string; approved: boolean }[]
  /** Why tools may have acted on this request already, in a run that we cannot see. */
  mayRepeat?: { isRetry: boolean; openTools: string[] }
}

export const isUnderWay = (head: Head, key: string): boolean => inputsOf(head).some((input) => input.key === key)

/** Gives the input as it stands in the inbox, or nothing for a duplicate. */
export async function acceptInput(
  draft: TurnDraft,
  submission: Submission,
  fields: Pick<Input, 'key' | 'deadline' | 'traceparent'>,
): Promise<Input | undefined> {
  const { head, items, now } = draft
  const { kind, body, user, conversation, address, after } = submission
  if (isUnderWay(head, fields.key) || (await hasBegun(draft, fields.key))) return undefined
  if (!exists(head) && (!conversation || after !== undefined)) throw threadNotFound(draft.id)
  if (after !== undefined && after !== head.inbox.lastSubmitted) {
    throw new ThreadError('thread_moved', 'Another input has been submitted to this thread since.')
  }
  if (head.chat.uninstalled && !address) {
    throw new ThreadError('bot_uninstalled', 'The bot was removed from this conversation, so it cannot send to it.')
  }
  if (head.inbox.waiting.length >= MAX_WAITING) {
    throw new ThreadError('inbox_full', `${MAX_WAITING} inputs are waiting in this thread already. Try again shortly.`)
  }

  const mayBeStateless = !exists(head) && API_CHANNELS.includes(conversation?.channelId ?? '')
  const kept = items.keep(body, mayBeStateless ? FIRST_INLINE_LENGTH : undefined)
  markActive(draft)
  noteChat(head, conversation, address, kind === 'message')
  head.inbox.accepted++
  head.inbox.lastSubmitted = fields.key
  // A prompt into someone's own chat is answered for them, as their own message would be.
  const owner = kind === 'prompt' && !head.chat.conversation?.isGroup ? head.chat.conversation?.user : undefined
  const input: Input = { ...fields, kind, at: now, user: user ?? owner, body: kept }
  if (submission.mayRepeat) input.doubts = doubtsAbout(draft.rules, submission.mayRepeat)
  head.inbox.waiting.push(input)
  return input
}

/** An input of Turnkeep's own making. It has no key, as nobody can deliver it again. */
export function ownInput(
  { items, now }: TurnDraft,
  body: InputBody,
  fields: Omit<InputFields, 'key' | 'at' | 'body'> & { kind: InputKind },
): Input {
  return { key: '', at: now, body: items.keep(body), ...fields }
}

/** The decisions that came with an input stand, so such an input keeps its turn. */
export function withdrawInputs({ head }: TurnDraft, leaves: (input: Input) => boolean): void {
  const kept = head.inbox.waiting.filter((input) => input.deadline === undefined || input.executions || !leaves(input))
  if (kept.length === head.inbox.waiting.length) return
  head.inbox.waiting = kept
  // What was withdrawn has not moved the thread on, so the input before it can still be continued in place.
  head.inbox.lastSubmitted = kept.findLast(({ key }) => key)?.key ?? lastBegun(head)
}

/** The change to the state that a late result brings with it. */
export const patchOf = (input: Input | undefined): StoredState | undefined =>
  input?.kind === 'execution' ? input.patch : undefined

export async function beginTurn(draft: TurnDraft, input: Input, earlierCalls: string[]): Promise<ActiveTurn> {
  const { head, items, now } = draft
  head.inbox.waiting.shift()
  noteBegun(head, input.key)
  markActive(draft)
  const turn = head.journal.lastTurn + 1
  const executions = (input.executions ?? []).flatMap((id) => openCall(head, id) ?? [])
  const patch = patchOf(input)
  const opening = input.kind === 'execution' ? { ...input, patch: undefined } : input
  const active: ActiveTurn = {
    ...{ turn, input: opening, startedAt: now, modelSteps: 0, stalls: 0, cards: [] },
    status: 'thinking',
    usage: noUsage(),
    messages: emptyLog(),
  }
  head.active = active
  if (executions.length > 0 || patch) {
    const calls = executions.map(({ id, toolName }) => ({ toolName, executionId: id }))
    move(active, 'call', { calls, patches: patch ? [{ patch, executionId: executions[0]?.id }] : [] })
  }

  const waitedMs = now - input.at
  if (waitedMs > LATE_MS) draft.report('input.late', { turn, waitedMs })
  const body = await items.load(input.body)
  noteClient(head, input.user, body.client)
  noteInputOrigins(draft, input, body)
  const files = filesIn(body)
  addEvent(draft, turn, {
    type: 'input',
    kind: input.kind,
    text: body.text,
    user: input.user,
    waitedMs: waitedMs || undefined,
    ...(files && { files }),
    ...(input.stop && { skipped: true }),
    ...(earlierCalls.length > 0 && { earlierCalls }),
  })
  for (const { id: executionId, toolName, status, approval, attempts } of executions) {
    if (approval?.decision && attempts === 0) {
      const { decision, decidedBy: user } = approval
      addEvent(draft, turn, { type: 'approval', executionId, toolName, decision, user })
    }
    if (status !== 'pending') addEvent(draft, turn, { type: 'toolEnd', executionId, toolName, status })
  }
  return active
}
