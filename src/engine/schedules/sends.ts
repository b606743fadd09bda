// A schedule's `send`. Each is a step that stores which thread it has chosen, and then gives that thread an input under
// its own id. So a second attempt goes to the same thread, whichever chat is the most recent by then, and is a duplicate.
import type { ScheduledMessage, SendResult } from '../../agent/agent'
import { errorCode, TurnkeepError } from '../../errors'
import { recordAttempt } from '../../protocol/calls/outcomes'
import { startSend } from '../../protocol/calls/steps'
import { acceptInput } from '../../protocol/inputs/inbox'
import { hasStatus } from '../../record/calls'
import type { Call } from '../../record/head'
import { digest, inputKey, normalUserId } from '../../record/names'
import { StorageServiceError } from '../../storage/errors'
import { findThreads } from '../../threads/directory'
import type { Steps } from '../handlers/steps'
import { asOutage, retry } from '../retry'
import type { Run } from '../run/run'
import { commitAndWake } from '../wake-ups'

/** How many run at once. One recipient's messages share a lane, which keeps their order. */
const LANES = 16

interface Message {
  to: { threadId: string } | { userId: string }
  kind: 'say' | 'prompt'
  text: string
}

function parse(message: ScheduledMessage): Message {
  const { threadId, userId, text, prompt } = (message ?? {}) as Record<string, unknown>
  const [id, words] = [threadId ?? userId, text ?? prompt]
  if (typeof id !== 'string' || typeof words !== 'string' || (threadId && userId) || (text && prompt)) {
    throw new TurnkeepError('invalid_message', 'send() takes a "threadId" or a "userId", and a "text" or a "prompt".')
  }
  const to = id === threadId ? { threadId: id.trim() } : { userId: normalUserId(id.trim()) }
  return { to, kind: words === text ? 'say' : 'prompt', text: words }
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
    const message = parse(given)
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

  async #send(key: string, message: Message, known: Call | undefined): Promise<SendResult> {
    const { run } = this
    const { items } = run.thread
    if (hasStatus(known, 'failed')) return { sent: false, reason: known.error }
    const { clock } = run.services
    const target = known
      ? ((await items.load(known.input)) as Target)
      : await asOutage(retry({ clock }, () => this.#find(message)))
    if (hasStatus(known, 'completed') && 'threadId' in target) return { sent: true, ...target }

    const id = await run.save((draft) => startSend(draft, key, target, known?.id))
    const result: SendResult =
      'threadId' in target
        ? await asOutage(retry({ clock }, () => this.#submit(id, target.threadId, message)))
        : { sent: false, ...target }
    await run.save((draft) =>
      recordAttempt(draft, id, result.sent ? { kind: 'returned' } : { kind: 'refused', error: result.reason }),
    )
    if (!result.sent)
      run.services.log('warn', 'schedule.unsent', { threadId: run.thread.id, executionId: id, ...result })
    return result
  }

  async #find({ to, text }: Message): Promise<Target> {
    if (text.trim() === '') return { reason: 'empty_message' }
    if ('threadId' in to) return to
    let reason = 'user_not_found'
    let cursor: string | undefined
    do {
      const page = await findThreads(this.run.services.records, { ...to, cursor }).catch(refusal)
      if ('reason' in page) return page
      const chats = page.items.filter(({ head }) => head.chat.address)
      const chat = chats.find(({ head }) => !head.chat.uninstalled)
      if (chat) return { threadId: chat.id }
      if (chats.length > 0) reason = 'bot_uninstalled'
      cursor = page.cursor
    } while (cursor !== undefined)
    return { reason }
  }

  #submit(id: string, threadId: string, { kind, text }: Message): Promise<SendResult> {
    return commitAndWake(this.run.services, threadId, (draft) =>
      acceptInput(draft, { threadId, kind, body: { text } }, { key: inputKey(`schedule ${id}`) }),
    ).then(
      () => ({ sent: true, threadId }),
      (error: unknown) => ({ sent: false, ...refusal(error) }),
    )
  }
}

type Target = { threadId: string } | { reason: string }

/** What is wrong with one recipient must not stop the others. An outage is no such thing. */
function refusal(error: unknown): { reason: string } {
  if (!(error instanceof TurnkeepError) || error instanceof StorageServiceError) throw error
  return { reason: errorCode(error) }
}
