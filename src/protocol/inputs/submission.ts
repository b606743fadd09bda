// All that one submission does to a thread: its input, its files, its decisions, and its effect on the running turn.
import { isTyped } from '../../agent/activities'
import { hasStatus } from '../../record/calls'
import { ThreadError, threadNotFound } from '../../record/errors'
import {
  exists,
  type Address,
  type Call,
  type Conversation,
  type Head,
  type Input,
  type InputBody,
  type StoredFile,
} from '../../record/head'
import { findRecord } from '../../record/logs/journal'
import { hasBegun } from '../../record/logs/recent-keys'
import { API_CHANNELS, digest } from '../../record/names'
import { markActive, noteUnlinked } from '../../record/thread'
import { type InputKind, type User } from '../../record/views'
import { assertMayDecide, decide, KEY_HOLDER } from '../calls/approvals'
import { doubtsAbout } from '../calls/doubts'
import { decideForChild, findAsk } from '../children/parent'
import type { TurnDraft } from '../draft'
import { heedDuringHold } from '../hold'
import { interruptFor } from '../turns/stop'
import { noteChat } from './address'
import { isUnderWay } from './inbox'
import { acceptReplacement } from './rewind'

const MAX_WAITING = 100
/** A stateless call brings its whole history. As a thread's first item, that would cost up to five more writes. */
const FIRST_INLINE_LENGTH = 32 * 1024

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

/** A sub-agent's request for approval that a submission decides, as it was read before the commit. */
export interface ChildRequest {
  head: Head
  asked?: Call
}

interface Arrival {
  fields: Pick<Input, 'key' | 'deadline' | 'traceparent'>
  /** The files that were taken out of its messages. `data` is base64. */
  files: { mediaType: string; data: string; filename?: string }[]
  interrupts: boolean
  childRequests?: ChildRequest[]
}

/** Gives the `ordinal` of the input among all that the thread has accepted. A duplicate has none. */
export async function acceptSubmission(
  draft: TurnDraft,
  submission: Submission,
  { fields, files, interrupts, childRequests = [] }: Arrival,
): Promise<{ ordinal?: number }> {
  const { decisions = [], replaces } = submission
  const input = await acceptInput(draft, submission, fields)
  if (!input) return {}
  if (files.length > 0) input.files = await keepGivenFiles(draft, files, replaces)
  if (decisions.length > 0) input.executions = decisions.map(({ executionId }) => executionId)
  for (const decision of decisions) {
    if (await applyDecision(draft, input, decision, childRequests)) continue
    throw new ThreadError('approval_already_decided', 'This request was decided before, or has expired.')
  }
  if (replaces && input.kind === 'message') await acceptReplacement(draft, input, replaces)
  await heedDuringHold(draft, input)
  if (interrupts) await interruptFor(draft, input)
  return { ordinal: draft.head.inbox.accepted }
}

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
  const isMessage = kind === 'message'
  noteChat(head, conversation, address, isMessage, isMessage || isTyped(body) ? user : undefined)
  head.inbox.accepted++
  head.inbox.lastSubmitted = fields.key
  // A prompt into someone's own chat is answered for them, as their own message would be.
  const owner = kind === 'prompt' && !head.chat.conversation?.isGroup ? head.chat.conversation?.user : undefined
  const input: Input = { ...fields, kind, at: now, user: user ?? owner, body: kept }
  if (submission.mayRepeat) input.doubts = doubtsAbout(draft.rules, submission.mayRepeat)
  head.inbox.waiting.push(input)
  return input
}

/** A message that is regenerated or edited brings its files again, and links those that are stored already. */
async function keepGivenFiles(draft: TurnDraft, files: Arrival['files'], replaces?: string): Promise<StoredFile[]> {
  const { active } = draft.head
  const isFinished = replaces !== undefined && replaces !== active?.input.key
  const replaced = isFinished
    ? (await findRecord(draft, 'turn', ({ input }) => input === replaces))?.data
    : active?.input
  // An input that is withdrawn leaves its files unlinked.
  noteUnlinked(draft)
  return files.map(({ mediaType: contentType, filename, data }) => {
    const hash = digest(data, 22, 'base64url')
    const kept = replaced?.files?.find((file) => file.hash === hash)?.data ?? draft.items.keep(data)
    return { name: filename?.slice(0, 200), contentType, size: Buffer.byteLength(data, 'base64'), hash, data: kept }
  })
}

/** Gives false if the request has ended. A child judges a decision again, but only here can the caller be refused. */
async function applyDecision(
  draft: TurnDraft,
  input: Input,
  { executionId, approved }: { executionId: string; approved: boolean },
  childRequests: ChildRequest[],
): Promise<boolean> {
  const found = findAsk(draft.head, executionId)
  if (!found) return (await decide(draft, executionId, approved, input.user ?? KEY_HOLDER)).changed
  const child = childRequests.find(({ asked }) => asked?.id === executionId)
  if (!child || found.ask.approved !== undefined) return false
  const { asked } = child
  if (!hasStatus(asked, 'awaitingApproval') || asked.approval.expiresAt <= draft.now) return false
  assertMayDecide(child.head, asked, approved, input.user ?? KEY_HOLDER)
  decideForChild(draft, input, found.call, found.ask, approved)
  return true
}
