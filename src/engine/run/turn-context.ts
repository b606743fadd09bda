import type { AgentState, TurnContext } from '../../agent/agent'
import { timeZoneNamed } from '../../agent/time-zone'
import { activeTurn } from '../../protocol/draft'
import { clientOf } from '../../protocol/inputs/clients'
import { stateOf } from '../../protocol/turns/turn-state'
import { restore } from '../../record/state/checkpoints'
import type { Thread } from '../../record/thread'
import type { StateTypes, User } from '../../record/views'
import { prefixedStorage } from '../../storage/prefixed-storage'
import { ownFolder } from '../../threads/people/own-folder'
import type { Run } from './run'

/** A thread, as this build sees it. No lease is needed to have one. */
export type ThreadScope = Pick<Run, 'thread' | 'services'>

export function timeZoneOf({ thread, services }: ThreadScope, user: User | undefined): string {
  return clientOf(thread.head, user).timeZone ?? timeZoneNamed(services.agent.timeZone) ?? 'UTC'
}

export function turnContext({ thread, services }: ThreadScope, user: User | undefined): TurnContext {
  return {
    user: user && { ...user },
    threadId: thread.id,
    isGroup: thread.head.chat.conversation?.isGroup ?? false,
    storage: services.dataStorage,
    userStorage: user && prefixedStorage(services.dataStorage, `${ownFolder(thread.head, user)}data/`),
    now: new Date(services.clock.now()),
    timeZone: timeZoneOf({ thread, services }, user),
    locale: clientOf(thread.head, user).locale,
  }
}

export async function loadState(thread: Thread, types: StateTypes): Promise<AgentState> {
  const state = stateOf(thread.head)
  return state ? restore(thread, state, `Checkpoint ${thread.head.checkpoint?.id ?? 0}`, types) : {}
}

/** Has a worker load something once for each turn, so that all the turn's calls share it. A failed load is made again. */
export function perTurn<T>(load: (run: Run) => Promise<T>): (run: Run) => Promise<T> {
  const known = new WeakMap<Run, { turn: number; result: Promise<T> }>()
  return (run) => {
    const { turn } = activeTurn(run.thread)
    const last = known.get(run)
    if (last?.turn === turn) return last.result
    const result = load(run)
    known.set(run, { turn, result })
    result.catch(() => known.delete(run))
    return result
  }
}
