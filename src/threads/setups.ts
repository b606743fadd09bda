// The instructions and tools that turns had. Each setup is stored once for the app, under its hash, and turns name it.
import { LRUCache } from 'lru-cache'
import type { Records } from '../record/commits/records'
import { FORMAT } from '../record/head'
import { assertFormat } from '../record/logs/item-shelf'
import { digest } from '../record/names'
import type { StorageV2 } from '../storage/contract'

export interface OfferedTool {
  name: string
  description?: string
  inputSchema?: unknown
  readOnly?: true
  /** The toolset that it came from, and the server's name for it. */
  from?: [toolset: string, tool: string]
}

/** It outlives erasure, so it holds only what the agent's author and its toolsets wrote. */
export interface AgentSetup {
  instructions?: string
  tools: OfferedTool[]
}

const keyOf = (id: string): string => `setups/${id}`

export class Setups {
  readonly #unwritten = new Map<string, AgentSetup>()
  readonly #written = new LRUCache<string, true>({ max: 1000 })

  constructor(private readonly storage: StorageV2) {}

  /** Gives the setup's id. It is written later, with the usage, so that no turn waits for it. */
  note(setup: AgentSetup): string {
    const id = digest(setup, 12, 'base64url')
    if (!this.#written.get(id)) this.#unwritten.set(id, setup)
    return id
  }

  /** Every instance writes the same value under the same key, so a repeat is harmless. */
  async flush(): Promise<void> {
    for (const [id, setup] of [...this.#unwritten]) {
      await this.storage.write({ [keyOf(id)]: { format: FORMAT, setup } })
      this.#written.set(id, true)
      this.#unwritten.delete(id)
    }
  }

  /** Undefined if each instance that used it died before it could write it. */
  async read(id: string): Promise<AgentSetup | undefined> {
    if (this.#unwritten.has(id)) return this.#unwritten.get(id)
    const { value } = (await this.storage.read<{ format: number; setup: AgentSetup }>([keyOf(id)])).get(keyOf(id))
    if (value) assertFormat(value, `The stored item ${keyOf(id)}`)
    return value?.setup
  }
}

const ofRecords = new WeakMap<Records, Setups>()

/** An instance's turns and its exports share one, so that an export has what is still unwritten. */
export function setupsOf(records: Records): Setups {
  const setups = ofRecords.get(records) ?? new Setups(records.storage)
  ofRecords.set(records, setups)
  return setups
}
