// What a handler and a hosted bot's turn are given, which the manual shows in tables and prose.
import type { ActivityHandler, CloudAdapter, TurnContext } from '@microsoft/agents-hosting'
import { defineAgent, registerFunctions, StepUnknownError, TurnkeepError } from 'turnkeep'
import { ConversationIdFactory, hostBot, turnOf } from 'turnkeep/agents-sdk'

export default defineAgent<{ count?: number }>({
  async onMessage(turn) {
    const { user, threadId, isGroup, storage, text, args, value, verb, quotes, attachments } = turn
    await storage.write({ [threadId]: { user, isGroup, value, verb, quotes: quotes.length } })
    turn.state = { count: (await turn.history()).length + ((await attachments[0]?.bytes?.())?.length ?? 0) }
    turn.clearHistory()
    try {
      const key: string = await turn.step(
        'charge',
        ({ idempotencyKey, abortSignal, outcomeUnknown }) => {
          if (abortSignal.aborted) throw outcomeUnknown('It was cut short.')
          return idempotencyKey
        },
        { replay: 'safe', timeoutSeconds: 5 },
      )
      turn.reply({ text: text.trim() + args.trim() + key, suggestions: ['Yes', 'No'] })
    } catch (error) {
      if (error instanceof StepUnknownError || error instanceof TurnkeepError) turn.reply(error.code)
    }
  },
})

export const host = (handler: ActivityHandler, adapter: CloudAdapter) =>
  registerFunctions(hostBot(handler, { adapter }))

export async function follow(context: TurnContext, id: string) {
  const { threadId, user, isGroup, storage } = turnOf(context)
  const entry = await new ConversationIdFactory(storage).resolve(id)
  return [threadId, user?.id, isGroup, entry?.threadId, entry?.conversationReference]
}
