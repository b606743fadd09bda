import type { TokenCredential } from '@azure/identity'
import type { Engine } from '../../engine/engine'
import { TurnkeepError } from '../../errors'
import type { StorageV2 } from '../../storage/contract'
import { BotService, type BotAddress, type BotSettings } from '../bot/bot-service'
import type { BotChannel } from '../bot/channel'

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

  constructor(readonly app: AppParts) {
    this.service = new BotService({ settings: app.settings, credential: app.credential() })
  }

  /** Where the thread's last activity came from. */
  async addressOf(threadId: string): Promise<BotAddress | undefined> {
    return (await this.app.engine.threads.address(threadId)) as BotAddress | undefined
  }

  /** Undefined if there is no such thread. */
  stateOf(threadId: string): Promise<Record<string, unknown> | undefined> {
    return this.app.engine.threads.state(threadId)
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
