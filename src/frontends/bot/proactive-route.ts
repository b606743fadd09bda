import { z } from 'zod'
import type { SendResult } from '../../agent/agent'
import type { ThreadSummary } from '../../engine/door/door'
import { digest, inputKey, threadNotFound } from '../../engine/door/ids'
import type { Engine } from '../../engine/engine'
import { errorCode } from '../../errors'
import { access } from '../../http/access/rules'
import { channelDeadline } from '../../http/deadline'
import { checkInput } from '../../http/input'
import { HttpProblem, problemJson, toChannelProblem, type ErrorFormat } from '../../http/problems'
import { route } from '../../http/route'

// Workflow tools send the fields that were left empty.
const field = z
  .string()
  .nullish()
  .transform((value) => value?.trim() || undefined)

const card = z
  .looseObject({ type: z.literal('AdaptiveCard') })
  .nullish()
  .transform((value) => value ?? undefined)

const proactiveBody = z
  .strictObject({ threadId: field, userId: field, text: field, prompt: field, card })
  .refine(({ threadId, userId }) => !threadId !== !userId, 'needs either "threadId" or "userId", and not both')
  .refine(
    ({ text, card, prompt }) => !(text ?? card) !== !prompt,
    'needs either "text" or "prompt", and not both. A "card" goes with a text or alone',
  )

type Proactive = z.output<typeof proactiveBody>

const UNREACHABLE = ['user_not_found', 'thread_not_found', 'thread_erased', 'bot_uninstalled']

export const errors: ErrorFormat = { ...problemJson, toProblem: toChannelProblem }

export const routes = [
  route({
    id: 'sendProactive',
    summary: "Send a text, a card or a prompt into a thread, in order with the thread's other turns",
    method: 'post',
    path: '/proactive',
    access: access.key,
    middleware: [channelDeadline],
    headers: z.object({ 'Idempotency-Key': z.string().optional() }),
    body: proactiveBody,
    status: 202,
    answer: z.object({ threadId: z.string(), duplicate: z.boolean() }),
    handle: ({ body, headers, deadline }, { engine }) => send(engine, body, headers['Idempotency-Key'], deadline),
  }),
]

/** The `send` that `registerFunctions` gives. A worker runs the turn, so the caller's function may end at once. */
export async function sendFromApp(engine: Engine, message: unknown, key?: string): Promise<SendResult> {
  try {
    const { threadId } = await send(engine, checkInput(proactiveBody, message), key, 0)
    return { sent: true, threadId }
  } catch (error) {
    const reason = errorCode(error)
    if (UNREACHABLE.includes(reason)) return { sent: false, reason }
    throw error
  }
}

async function send(
  engine: Engine,
  message: Proactive,
  idempotencyKey: string | undefined,
  deadline: number,
): Promise<{ threadId: string; duplicate: boolean }> {
  const id = idempotencyKey ? `proactive:${idempotencyKey}` : undefined
  const meta = id && digest([message.text, message.prompt, ...(message.card ? [message.card] : [])], 16)
  const threads = await candidates(engine, message)
  const earlier = id ? await findEarlier(engine, threads, id) : undefined
  if (earlier && earlier.meta !== meta) {
    throw new HttpProblem(422, 'idempotency_key_reused', 'This Idempotency-Key was used for a different message.')
  }
  const { id: threadId } = earlier?.thread ?? threads.find(({ uninstalled }) => !uninstalled) ?? threads[0]
  const kind = message.prompt ? 'prompt' : 'say'
  const body = { text: message.text ?? message.prompt ?? '', card: message.card, meta }
  const runForMs = Math.max(0, deadline - Date.now())
  const { duplicate } = await engine.submit({ threadId, id, kind, body }, { runForMs })
  return { threadId, duplicate }
}

/** The named thread, or the user's own chats with the most recently active first. */
async function candidates(
  engine: Engine,
  { threadId, userId }: Partial<Proactive>,
): Promise<[ThreadSummary, ...ThreadSummary[]]> {
  if (threadId) {
    const thread = await engine.threads.get(threadId)
    if (!thread) throw threadNotFound(threadId)
    return [thread]
  }
  const [first, ...others] = (await engine.threads.list({ userId, botChats: true })).items.slice(0, 20)
  if (first) return [first, ...others]
  const openedId = await engine.openChat(userId ?? '')
  if (openedId) return candidates(engine, { threadId: openedId })
  throw new HttpProblem(
    404,
    'user_not_found',
    'This user has no chat with the bot, and none could be opened. They must install it or write first.',
  )
}

/** By the time of a retry, another of the user's chats may be the most recent. */
async function findEarlier(
  engine: Engine,
  threads: ThreadSummary[],
  id: string,
): Promise<{ thread: ThreadSummary; meta?: unknown } | undefined> {
  const found = await Promise.all(
    threads.map(async (thread) => {
      const turn = await engine.read({ threadId: thread.id, input: inputKey(id) })
      return turn && { thread, meta: turn.meta }
    }),
  )
  return found.find(Boolean)
}
