// The `send` of a schedule or a workflow. Each is a step that stores which thread it has chosen, and then gives that
// thread an input under its own id. So a second attempt is a duplicate, whichever chat is the most recent by then.
import type { ScheduledMessage, SendResult } from '../../agent/agent'
import { errorCode, TurnkeepError } from '../../errors'
import { recordAttempt } from '../../protocol/calls/outcomes'
import { startSend } from '../../protocol/calls/steps'
import { acceptInput } from '../../protocol/inputs/submission'
import { isSettled } from '../../record/calls'
import type { Call } from '../../record/head'
import { digest, inputKey, normalUserId } from '../../record/names'
import { toJson } from '../../record/state/savable'
import type { Thread } from '../../record/thread'
import { StorageServiceError } from '../../storage/errors'
import { findThreads } from '../../threads/directory'
import type { Steps } from '../handlers/steps'
import { asOutage, retry } from '../retry'
import type { Run } from '../run/run'
import type { Services } from '../services'
import { openChatWith } from '../tools/own-chat'
import { commitAndWake } from '../wake-ups'

/** How many run at once. One recipient's messages share a lane, which keeps their order. */
const LANES = 16

interface MessageToSend {
  to: { threadId: string } | { userId: string }
  kind: 'say' | 'prompt'
  text: string
  card?: object
}

/** The thread that gets a message, or why none does. */
type Target = { threadId: string } | { reason: string }

export function parseMessage(message: ScheduledMessage): MessageToSend {
  const { threadId, userId, text, prompt, card } = (message ?? {}) as Record<string, unknown>
  const [id, words] = [threadId ?? userId, text ?? prompt ?? (card && '')]
  if (typeof id !== 'string' || typeof words !== 'string' || (threadId && userId) || ((text || card) && prompt)) {
    throw new TurnkeepError(
      'invalid_message',
      'send() takes a "threadId" or a "userId", and a "text", a "card" or a "prompt".',
    )
  }
  if (card && (card as { type?: unknown }).type !== 'AdaptiveCard') {
    throw new TurnkeepError('invalid_message', `A "card" is an Adaptive Card, whose "type" is 'AdaptiveCard'.`)
  }
  const to = id === threadId ? { threadId: id.trim() } : { userId: normalUserId(id.trim()) }
  return {
    to,
    kind: words === text || card ? 'say' : 'prompt',
    text: words,
    card: card ? (toJson(card, 'the card') as object) : undefined,
  }
}

export class Sends {
  readonly #lanes: Promise<unknown>[] = []
  readonly #counts = new Map<string, number>()

  constructor(
    private readonly run: Run,
    private readonly steps: Steps,
  ) {}

  /** A send is found again by its recipient, so the list may have changed, or come in another order, since a crash. */
  send(given: ScheduledMessage): Promise<SendResult> {
    const message = parseMessage(given)
    const recipient = digest(message.to, 16)
    const count = (this.#counts.get(recipient) ?? 0) + 1
    this.#counts.set(recipient, count)
    const key = `send ${recipient} ${count}`
    const lane = parseInt(recipient.slice(0, 2), 16) % LANES
    const result = (this.#lanes[lane] ?? Promise.resolve()).then(() =>
      this.steps.own(key, (known) => this.#send(key, message, known)),
    )
    this.#lanes[lane] = result
    return result
  }

  /** Waits also for those that the schedule did not await. */
  async ended(): Promise<void> {
    await Promise.all(this.#lanes)
  }

  async #send(stepKey: string, message: MessageToSend, known: Call | undefined): Promise<SendResult> {
    const { run } = this
    if (known && isSettled(known.status)) return resultOfSend(run.thread, known)
    const start: StartSend = (target) => run.save((draft) => startSend(draft, stepKey, target, known?.id))
    const step = await sendOnce(run, message, known, start)
    return resultOfSend(run.thread, step)
  }
}

/** Stores the send's step as in flight, and gives it. Gives nothing if the step is not to run. */
type StartSend = (target: Target) => Promise<Call | undefined>

/** `known` is the step that an earlier attempt has stored. Gives the step once it has ended. */
export async function sendOnce(
  run: Run,
  message: MessageToSend,
  known: Call | undefined,
  start: StartSend,
): Promise<Call | undefined> {
  const { services, thread } = run
  const withRetries = (work: () => Promise<Target>): Promise<Target> => asOutage(retry({ clock: services.clock }, work))
  const target = known
    ? ((await thread.items.load(known.input)) as Target)
    : await withRetries(() => find(services, message))
  const step = await start(target)
  if (!step) return undefined
  const sent = 'reason' in target ? target : await withRetries(() => submit(services, step, target.threadId, message))
  if ('threadId' in sent) return run.save((draft) => recordAttempt(draft, step.id, { kind: 'returned' }))
  services.log('warn', 'schedule.unsent', { threadId: thread.id, executionId: step.id, sent: false, ...sent })
  return run.save((draft) => recordAttempt(draft, step.id, { kind: 'refused', error: sent.reason }))
}

export async function resultOfSend({ items }: Thread, step: Call | undefined): Promise<SendResult> {
  if (step?.status !== 'completed') return { sent: false, reason: step?.status === 'failed' ? step.error : 'not_sent' }
  return { sent: true, ...((await items.load(step.input)) as { threadId: string }) }
}

async function find(services: Services, { to, text, card }: MessageToSend): Promise<Target> {
  if (text.trim() === '' && !card) return { reason: 'empty_message' }
  if ('threadId' in to) return to
  let reason = 'user_not_found'
  let cursor: string | undefined
  do {
    const page = await findThreads(services.records, { ...to, cursor }).catch(refusal)
    if ('reason' in page) return page
    const chats = page.items.filter(({ head }) => head.chat.address && !head.task)
    const chat = chats.find(({ head }) => !head.chat.uninstalled)
    if (chat) return { threadId: chat.id }
    if (chats.length > 0) reason = 'bot_uninstalled'
    cursor = page.cursor
  } while (cursor !== undefined)
  const opened = reason === 'user_not_found' && (await openChatWith(services, { id: to.userId }))
  return opened ? { threadId: opened.id } : { reason }
}

function submit(services: Services, step: Call, threadId: string, message: MessageToSend): Promise<Target> {
  const { kind, text, card } = message
  return commitAndWake(services, threadId, (draft) =>
    acceptInput(draft, { threadId, kind, body: { text, card } }, { key: inputKey(`schedule ${step.id}`) }),
  ).then(() => ({ threadId }), refusal)
}

/** What is wrong with one recipient must not stop the others. An outage is no such thing. */
function refusal(error: unknown): { reason: string } {
  if (!(error instanceof TurnkeepError) || error instanceof StorageServiceError) throw error
  return { reason: errorCode(error) }
}
