import type { Agent } from '../agent/agent'
import type { Door } from '../engine/door/door'
import type { Engine } from '../engine/engine'
import type { Log } from '../engine/ports'
import type { StorageV2 } from '../storage/contract'
import type { Identity } from './access/identity'

/** What the routes know of the app around them. */
export interface App {
  agent: Agent
  engine: Engine
  /** Threads and their indexes. */
  threadStorage: StorageV2
  /** What tools and the storage gateway read and write. */
  dataStorage: StorageV2
  settings: { modelName?: string; modelReasoningEffort?: string }
  /** Present when callers sign in. */
  identity?: Identity
  log: Log
}

/** What the routes know that an end user may call. */
export type UserApp = Omit<App, 'engine'> & { engine: Door }
