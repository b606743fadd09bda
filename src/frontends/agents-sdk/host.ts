import type { TokenCredential } from '@azure/identity'
import type { Engine } from '../../engine/engine-api'
import { TurnkeepError } from '../../errors'
import { Records } from '../../record/commits/records'
import { exists } from '../../record/head'
import type { StorageV2 } from '../../storage/contract'
import { StateStore } from '../../threads/stores/state-store'
import type { BotAddress } from '../bot/address'
import { BotService } from '../bot/bot-service'
import type { BotChannel } from '../bot/channel'
import type { BotSettings } from '../bot/options'

/** What a hosted bot needs of the Functions app around it. */
export interface AppParts {
  settings: BotSettings
  threadStorage: StorageV2
  dataStorage: StorageV2
  channel: BotChannel
  engine: Engine
  credential(): TokenCredential
}

export class Host {
  readonly service: BotService
  readonly #records: Records

  constructor(readonly app: AppParts) {
    this.service = new BotService({ settings: app.settings, credential: app.credential() })
    this.#records = new Records(app.threadStorage)
  }

  /** Where the thread's last activity came from. */
  async addressOf(threadId: string): Promise<BotAddress | undefined> {
    const { head } = await this.#records.read(threadId)
    if (!head.chat.uninstalled) return head.chat.address as BotAddress | undefined
    throw new TurnkeepError('bot_uninstalled', 'The bot was removed from that conversation, so nothing is sent to it.')
  }

  /** Undefined if there is no such thread. */
  async stateOf(threadId: string): Promise<Record<string, unknown> | undefined> {
    if (!exists((await this.#records.read(threadId)).head)) return undefined
    return (await new StateStore(this.#records, {}).load(threadId)) ?? {}
  }
}

// A process holds one Functions app, and the bot's state classes are made before it is.
let appParts: (() => Promise<AppParts>) | undefined
let host: Host | undefined

export function connect(parts: () => Promise<AppParts>): void {
  appParts = parts
  host = undefined
}

export async function currentHost(): Promise<Host> {
  if (!appParts) {
    throw new TurnkeepError('bot_not_hosted', 'No bot is hosted yet. Pass hostBot(bot) to registerFunctions() first.')
  }
  const parts = await appParts()
  return (host ??= new Host(parts))
}
