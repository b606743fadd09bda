// Makes one input of a request, however often the request comes.
import { contentOf } from '../../engine/door/content'
import { hasEnded, WAIT_MS, type Content, type Receipt, type Submission } from '../../engine/door/door'
import { digest, inputKey } from '../../engine/door/ids'
import { reasonForDecision } from '../../words/for-model'
import { withoutMark } from '../../words/mark'
import type { Chat } from './chat'
import type { Decided, Said } from './request'
import { firstIdOf, firstOf, metaOf, type ChatMeta, type Round } from './transcript'

type Input = Pick<Submission, 'id' | 'body' | 'decisions' | 'replaces'>

/** Resolves once the input is stored. Its turn goes on here, whatever becomes of the connection. */
function submit({ engine, threadId, conversation }: Chat, input: Input): Promise<Receipt> {
  const submission = { threadId, conversation, user: conversation.user, kind: 'message', ...input } as const
  return engine.submit(submission, { runForMs: WAIT_MS, caller: 'watches' })
}

/** Gives the key of the input that answers the request. */
export async function sendDecisions(chat: Chat, { decisions: sent, reasons }: Decided): Promise<string> {
  const found = await Promise.all(
    sent.map(async (decision) => ({ decision, approval: (await chat.findExecution(decision.executionId))?.approval })),
  )
  // The client also sends the approvals of calls that are still running, and those must not spoil a new decision.
  const fresh = found.filter(({ decision, approval }) => !decision.approved || approval?.decision !== 'approved')
  const counted = fresh.length > 0 ? fresh : found
  const decisions = counted.map(({ decision }) => decision)
  const meta: ChatMeta = { decided: decisions.map(({ executionId }) => executionId) }
  const text = reasons.map((reason) => reasonForDecision(reason)).join('\n')
  // A request that a new build asks again has the same id, and its answer is a new one.
  const id = JSON.stringify(['decide', decisions, counted.map(({ approval }) => approval?.expiresAt)])
  return (await submit(chat, { id, body: { text, meta }, decisions })).input
}

function bodyFor({ messageId, parts, client }: Said, fingerprint: string): Content {
  const body = { ...contentOf(parts), client }
  if (!body.attachments) return { ...body, meta: { messageId, fingerprint } satisfies ChatMeta }
  const content = parts.map((part) => (part.type === 'text' ? { ...part, text: withoutMark(part.text) } : part))
  const fileBytes = parts.reduce((sum, part) => sum + (part.type === 'file' ? part.data.length : 0), 0)
  const meta: ChatMeta = { messageId, fingerprint, hasFiles: true, fileBytes }
  return { ...body, messages: [{ role: 'user', content }], meta }
}

async function findRound(chat: Chat, { messageId, follows }: Said): Promise<{ round?: Round; isLast?: boolean }> {
  let isLast = true
  for await (const round of chat.rounds()) {
    if (!round.said) continue
    if (round.said.messageId === messageId) return { round, isLast }
    if (round.said.messageId === follows) break
    isLast = false
  }
  return {}
}

/** Gives the key of the input that answers the request. */
export async function sendMessage(chat: Chat, said: Said): Promise<string> {
  const { messageId, action } = said
  const fingerprint = digest(contentOf(said.parts), 16, 'base64url')
  const body = bodyFor(said, fingerprint)
  const firstId = firstIdOf(messageId)
  if (action === 'send') {
    const receipt = await submit(chat, { id: firstId, body })
    const meta = receipt.duplicate ? metaOf((await chat.engine.read(receipt)) ?? {}) : undefined
    // Other words under a known id are an edit, from a client that does not say so.
    if (!meta || ('fingerprint' in meta && meta.fingerprint === fingerprint)) return receipt.input
  }

  const { round, isLast } = await findRound(chat, said)
  // It never arrived, and this is the client's retry.
  if (!round?.said) return (await submit(chat, { id: firstId, body })).input

  const [current] = round.turns
  const key = String(current.input)
  const isSame = round.said.fingerprint === fingerprint && isLast
  const isAnswering = !hasEnded(current) && !current.stopped
  const wasAsked = action === 'regenerate' ? isAnswering : isAnswering || key !== inputKey(firstId)
  if (isSame && wasAsked) {
    // The first request may have died between its commit and its wake-up.
    if (isAnswering) await chat.engine.settle(chat.threadId, { kind: 'resume' })
    return key
  }
  const id = JSON.stringify(['replace', key, fingerprint])
  const first = firstOf(round.said, current)
  const meta = { ...(body.meta as ChatMeta), first }
  return (await submit(chat, { id, body: { ...body, meta }, replaces: first.key })).input
}
