import type { TurnContext } from '@microsoft/agents-hosting'
import { ConversationIdFactory, step, turnOf } from 'turnkeep/agents-sdk'

export function delegate(context: TurnContext): Promise<string> {
  const ids = new ConversationIdFactory(turnOf(context).storage, { ttl: 24 * 3600 })
  const entry = { conversationReference: context.activity.getConversationReference(), oAuthScope: 'api://travel' }
  return step(context, 'create id', () => ids.create(entry), { replay: 'safe' })
}
