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

type Load<T> = (run: Run) => T

/** Has a worker load something once for as long as its key stays the same. A failed load is made again. */
function oncePer<T>(keyOf: (run: Run) => unknown, load: Load<T>): Load<T> {
  const known = new WeakMap<Run, { key: unknown; result: T }>()
  return (run) => {
    const key = keyOf(run)
    const last = known.get(run)
    if (last && last.key === key) return last.result
    const result = load(run)
    known.set(run, { key, result })
    if (result instanceof Promise) result.catch(() => known.delete(run))
    return result
  }
}

/** All the calls of a turn share what this loads. */
export const perTurn = <T>(load: Load<T>): Load<T> => oncePer(({ thread }) => activeTurn(thread).turn, load)

/** The calls that are judged or begun together, between two commits, share what this loads. */
export const perCommit = <T>(load: Load<T>): Load<T> => oncePer(({ thread }) => thread, load)
