import { z } from 'zod'
import { MAX_REQUEST_BYTES } from '../../engine/door/content'
import { access } from '../../http/access/rules'
import type { UserApp } from '../../http/app'
import { refuseQuery, wholeNumber } from '../../http/input'
import { routeWith } from '../../http/route'
import { Chat, ROUNDS_A_PAGE } from './chat'
import { partsOf, unanswered } from './parts'
import { chatId, chatRequest, readRequest } from './request'
import { sendDecisions, sendMessage } from './send'
import { answerStream, type Following } from './stream'
import { answerId } from './transcript'

const route = routeWith<UserApp>()
const params = z.object({ chatId })
const version = z
  .string()
  .trim()
  .regex(/^(\d{1,15}\.\d{1,15})?$/, 'must be the "version" of an earlier answer.')
  .transform((text) => text || undefined)
const chunk = z.looseObject({ type: z.string() }).meta({ id: 'ChatChunk', description: "The AI SDK's UIMessageChunk." })
const message = z
  .object({
    id: z.string(),
    role: z.string(),
    parts: z.array(z.object({ type: z.string() })),
    metadata: z.unknown().optional(),
  })
  .meta({ id: 'ChatMessage', description: "The AI SDK's UIMessage." })

export const routes = [
  route({
    id: 'sendChatMessage',
    summary: 'Send, edit or regenerate a message, or answer an approval request',
    method: 'post',
    path: '/chat',
    access: access.user,
    body: chatRequest,
    maxBodyBytes: MAX_REQUEST_BYTES,
    otherAnswers: { 'text/event-stream': chunk },
    async handle({ caller, body }, { engine, log }) {
      const chat = new Chat(engine, caller, body.id)
      const request = readRequest(body)
      if ('parts' in request) {
        const input = await sendMessage(chat, request)
        return answerStream(chat, { input, messageId: answerId(input) }, log)
      }
      const following = await placeOf(chat, await sendDecisions(chat, request))
      // The client goes on with the message that asked. It is told anew how each call there stands.
      const shown = (await partsOf(following.earlier ?? [], chat.findExecution, chat.readFile)).map(unanswered)
      return answerStream(chat, { ...following, shown }, log)
    },
  }),

  route({
    id: 'getChat',
    summary: "Get a page of a chat's messages: the last, or those before the cursor",
    method: 'get',
    path: '/chat/{chatId}',
    access: access.user,
    params,
    query: z.object({
      limit: wholeNumber(1)
        .pipe(z.number().max(200))
        .optional()
        .describe('Questions with their answers. 50 by default.'),
      cursor: z.string().trim().optional(),
    }),
    answer: z.object({
      messages: z.array(message).describe('Oldest first.'),
      cursor: z.string().optional().describe('Present if there are earlier messages.'),
    }),
    async handle({ caller, params: { chatId }, query: { limit = ROUNDS_A_PAGE, cursor }, audit }, { engine }) {
      const chat = new Chat(engine, caller, chatId)
      audit('chat.read', { threadId: chat.threadId })
      return chat.messages(limit, cursor)
    },
  }),

  route({
    id: 'getChatChanges',
    summary: 'Get what has changed in a chat since a version, or else its last page. 204 if nothing has',
    method: 'get',
    path: '/chat/{chatId}/changes',
    access: access.user,
    params,
    query: z.object({ since: version.optional() }),
    answer: z.object({
      version: z.string().describe('Send it as `since` next time.'),
      status: z.enum(['idle', 'answering', 'delayed']),
      after: z.string().optional().describe('The messages replace all that follows this one, or else the whole chat.'),
      messages: z.array(message),
      cursor: z.string().optional().describe('Present if the whole chat is replaced, and it has earlier messages.'),
    }),
    async handle({ caller, params: { chatId }, query: { since }, audit }, { engine }) {
      const chat = new Chat(engine, caller, chatId)
      const [revision, openFrom = 0] = since?.split('.').map(Number) ?? []
      const changes = await chat.changes(revision === undefined ? undefined : { revision, openFrom })
      if (!changes) return new Response(null, { status: 204, headers: { 'cache-control': 'no-store' } })
      audit('chat.read', { threadId: chat.threadId })
      const { position, ...changed } = changes
      return { version: `${position.revision}.${position.openFrom}`, ...changed }
    },
  }),

  route({
    id: 'resumeChat',
    summary: 'Rejoin the running answer from its start. 204 if there is none',
    method: 'get',
    path: '/chat/{chatId}/stream',
    access: access.user,
    params,
    otherAnswers: { 'text/event-stream': chunk },
    async handle({ caller, params: { chatId }, audit }, { engine, log }) {
      const chat = new Chat(engine, caller, chatId)
      const [running] = await chat.underWay()
      if (!running) return new Response(null, { status: 204 })
      audit('chat.read', { threadId: chat.threadId })
      // The request that brought the message may have died between its commit and its wake-up.
      await engine.settle(chat.threadId, { kind: 'resume' })
      return answerStream(chat, await placeOf(chat, running.input), log)
    },
  }),

  route({
    id: 'stopChat',
    summary: 'Stop the running answer, and the messages that wait',
    method: 'post',
    path: '/chat/{chatId}/stop',
    access: access.user,
    middleware: [refuseQuery],
    params,
    answer: z.object({ stopped: z.boolean() }),
    handle: async ({ caller, params: { chatId } }, { engine }) => ({
      stopped: await new Chat(engine, caller, chatId).stop(),
    }),
  }),
]

/** Which message an input's turn belongs to. */
async function placeOf(chat: Chat, input: Following['input']): Promise<Following> {
  for await (const round of chat.rounds()) {
    const index = round.turns.findIndex((turn) => turn.input === input)
    if (index >= 0) return { input, messageId: answerId(round.turns[0].input), earlier: round.turns.slice(0, index) }
  }
  return { input, messageId: answerId(input) }
}
