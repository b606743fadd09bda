// The public stores. Each is a view of the one thread record, changed by the same rules as a turn changes it.
import { Records } from '../../record/commits/records'
import type { StateTypes } from '../../record/views'
import type { StorageV2 } from '../../storage/contract'
import { EventStore } from './event-store'
import { ToolExecutionStore } from './execution-store'
import { MessageStore } from './message-store'
import { StateStore } from './state-store'

export interface Stores {
  messages: MessageStore
  state: StateStore
  events: EventStore
  executions: ToolExecutionStore
}

export interface StoreOptions {
  /** The only classes that state may hold: an agent's `types`. */
  types?: StateTypes
}

export function createStores(storage: StorageV2, { types = {} }: StoreOptions = {}): Stores {
  const records = new Records(storage)
  return {
    messages: new MessageStore(records),
    state: new StateStore(records, types),
    events: new EventStore(records),
    executions: new ToolExecutionStore(records),
  }
}
