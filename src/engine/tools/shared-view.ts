// Calls that begin together share one copy of the state and of the history. Neither is ever stored from that copy.
import type { ModelMessage } from 'ai'
import type { AgentState } from '../../agent/agent'
import type { Thread } from '../../record/thread'
import type { StateTypes } from '../../record/views'
import { modelViewOf } from '../model/conversation'
import { loadState } from '../run/turn-context'

/** Loads once for each commit of a thread, and again after a failure. */
export function oncePerThread<T, Rest extends unknown[]>(
  load: (thread: Thread, ...rest: Rest) => Promise<T>,
): typeof load {
  const known = new WeakMap<Thread, Promise<T>>()
  return (thread, ...rest) => {
    const loading = known.get(thread) ?? load(thread, ...rest)
    known.set(thread, loading)
    loading.catch(() => known.delete(thread))
    return loading
  }
}

const stateOnce = oncePerThread(loadState)
const conversationOnce = oncePerThread(modelViewOf)

/** The object is the caller's own, and the values in it are shared. */
export async function sharedState(thread: Thread, types: StateTypes): Promise<AgentState> {
  return { ...(await stateOnce(thread, types)) }
}

/** The list is the caller's own, and the messages in it are shared. */
export async function sharedMessages(thread: Thread): Promise<ModelMessage[]> {
  const { history, turn } = await conversationOnce(thread)
  return [...history, ...turn]
}
