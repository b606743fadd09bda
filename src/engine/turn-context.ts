import type { TurnContext } from '../agent/agent'
import type { User } from '../record/views'
import type { Run } from './run'

export function turnContext({ thread, services }: Run, user: User | undefined): TurnContext {
  return {
    user: user && { ...user },
    threadId: thread.id,
    isGroup: thread.head.conversation?.isGroup ?? false,
    storage: services.dataStorage,
  }
}
