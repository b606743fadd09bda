import type { TurnContext } from '@microsoft/agents-hosting'
import { ConversationIdFactory, step, turnOf } from 'turnkeep/agents-sdk'

const idsOf = (context: TurnContext) => new ConversationIdFactory(turnOf(context).storage, { ttl: 24 * 3600 })

export function delegate(context: TurnContext): Promise<string> {
  const entry = { conversationReference: context.activity.getConversationReference(), oAuthScope: 'api://travel' }
  return step(context, 'create id', () => idsOf(context).create(entry), { replay: 'safe', timeoutSeconds: 3 })
}

export async function relay(context: TurnContext, id: string, text: string): Promise<void> {
  const found = await idsOf(context).resolve(id)
  if (!found) return
  const send = () =>
    context.adapter.continueConversation(context.identity, found.conversationReference, async (user) => {
      await user.sendActivity(text)
    })
  await step(context, 'relay', send, { timeoutSeconds: 5 })
}
