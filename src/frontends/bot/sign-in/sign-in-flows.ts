import { TurnkeepError } from '../../../errors'
import type { StorageV2 } from '../../../storage/contract'

const FLOW_SECONDS = 15 * 60

/** A sign-in that a user has been asked for. It holds no token and no code. */
export interface Flow {
  format: 1
  connection: string
  expiresAt: number
  /** Those whose tools wait for it. */
  threads: string[]
  /** The keys of messages that held a code, so that a redelivery is not taken for an ordinary message. */
  codeMessages: string[]
}

/** One user's flows on one channel. Reads are cached, so an instance must not outlive its turn or its activity. */
export class SignInFlows {
  private readonly prefix: string
  private readonly cache = new Map<string, { value?: Flow; version?: string }>()

  constructor(
    private readonly storage: StorageV2,
    channelId: string,
    userId: string,
  ) {
    this.prefix = `users/${encodeURIComponent(userId)}/sign-in/${encodeURIComponent(channelId)}/`
  }

  async get(connection: string): Promise<Flow | undefined> {
    return live((await this.load(this.keyOf(connection))).value)
  }

  /** For the activities that do not name their connection. */
  async all(): Promise<Flow[]> {
    const flows: (Flow | undefined)[] = []
    let cursor: string | undefined
    do {
      const page = await this.storage.list(this.prefix, { cursor })
      flows.push(...(await Promise.all(page.keys.map(async (key) => live((await this.load(key)).value)))))
      cursor = page.cursor
    } while (cursor)
    return flows.filter((flow) => flow !== undefined)
  }

  /** Begins the flow, or adds a thread to it and gives the user the whole time again. */
  async join(connection: string, threadId: string, seconds = FLOW_SECONDS): Promise<void> {
    await this.change(connection, (flow) => ({
      format: 1,
      connection,
      expiresAt: Date.now() + seconds * 1000,
      threads: [...new Set([...(flow?.threads ?? []), threadId])],
      codeMessages: flow?.codeMessages ?? [],
    }))
  }

  async noteCodeMessage(connection: string, key: string): Promise<void> {
    await this.change(connection, (flow) => flow && { ...flow, codeMessages: [...flow.codeMessages, key].slice(-10) })
  }

  /** A flow that was joined again since `seen` stays as it is, because one of these threads may be waiting anew. */
  async release(seen: Flow, threads: string[]): Promise<void> {
    await this.change(seen.connection, (flow) => {
      if (flow?.expiresAt !== seen.expiresAt) return undefined
      return { ...flow, threads: flow.threads.filter((id) => !threads.includes(id)) }
    })
  }

  private async change(connection: string, apply: (flow: Flow | undefined) => Flow | undefined): Promise<void> {
    const key = this.keyOf(connection)
    for (let attempt = 0; attempt < 30; attempt++) {
      const { value, version } = await this.load(key)
      const next = apply(live(value))
      if (!next) return
      const ttl = Math.max(1, Math.ceil((next.expiresAt - Date.now()) / 1000))
      const condition = version
        ? { mode: 'replace' as const, expectedVersion: version }
        : { mode: 'createOnly' as const }
      const result = (await this.storage.write({ [key]: next }, { ...condition, ttl })).get(key)
      if (result.status === 'succeeded') return void this.cache.set(key, { value: next, version: result.version })
      this.cache.delete(key)
    }
    throw new TurnkeepError('sign_in_unavailable', 'Too many sign-ins of this user overlap. Try again.')
  }

  private async load(key: string): Promise<{ value?: Flow; version?: string }> {
    const known = this.cache.get(key)
    if (known) return known
    const { status, value, version } = (await this.storage.read<Flow>([key])).get(key)
    const item = status === 'succeeded' ? { value, version } : {}
    this.cache.set(key, item)
    return item
  }

  private keyOf(connection: string): string {
    return this.prefix + encodeURIComponent(connection)
  }
}

const live = (flow: Flow | undefined): Flow | undefined => (flow && flow.expiresAt > Date.now() ? flow : undefined)
