import type { TokenCredential } from '@azure/identity'
import type { Log } from '../../engine/ports'
import type { StorageV2 } from '../../storage/contract'

export interface BotSettings {
  local: boolean
  botAppId?: string
  botTenantId?: string
  /** In lower case. */
  botAllowedTenants?: string[]
  tokenServiceEndpoint?: string
}

export interface BotOptions {
  settings: BotSettings
  /** The bot's identity. */
  credential: TokenCredential
  /** Holds sign-in flows. The storage gateway must not reach it. */
  storage: StorageV2
  log: Log
}
