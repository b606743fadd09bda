// Calls that begin together share one copy of the state and of the history. Neither is ever stored from that copy.
import type { ModelMessage } from 'ai'
import type { AgentState } from '../../agent/agent'
import type { Thread } from '../../record/thread'
import type { StateTypes } from '../../record/views'
import { conversationOf } from '../model/conversation'
import { loadState } from '../run/turn-context'

const states = new WeakMap<Thread, Promise<AgentState>>()
const conversations = new WeakMap<Thread, Promise<ModelMessage[]>>()

export function shared<T>(known: WeakMap<Thread, Promise<T>>, thread: Thread, load: () => Promise<T>): Promise<T> {
  const loading = known.get(thread) ?? load()
  known.set(thread, loading)
  loading.catch(() => known.delete(thread))
  return loading
}

/** The object is the caller's own, and the values in it are shared. */
export async function sharedState(thread: Thread, types: StateTypes): Promise<AgentState> {
  return { ...(await shared(states, thread, () => loadState(thread, types))) }
}

/** The list is the caller's own, and the messages in it are shared. */
export async function sharedMessages(thread: Thread): Promise<ModelMessage[]> {
  const load = (): Promise<ModelMessage[]> => conversationOf(thread).then(({ history, turn }) => [...history, ...turn])
  return [...(await shared(conversations, thread, load))]
}
