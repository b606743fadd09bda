import type { AgentState, TurnContext } from '../../agent/agent'
import { stateOf } from '../../protocol/turns/turn-state'
import { restore } from '../../record/state/checkpoints'
import type { Thread } from '../../record/thread'
import type { StateTypes, User } from '../../record/views'
import type { Run } from './run'

/** A thread, as this build sees it. No lease is needed to have one. */
export type ThreadScope = Pick<Run, 'thread' | 'services'>

export function turnContext({ thread, services }: ThreadScope, user: User | undefined): TurnContext {
  return {
    user: user && { ...user },
    threadId: thread.id,
    isGroup: thread.head.chat.conversation?.isGroup ?? false,
    storage: services.dataStorage,
  }
}

export async function loadState(thread: Thread, types: StateTypes): Promise<AgentState> {
  const state = stateOf(thread.head)
  return state ? restore(thread, state, `Checkpoint ${thread.head.checkpoint?.id ?? 0}`, types) : {}
}
