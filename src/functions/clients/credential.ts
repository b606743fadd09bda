import type { TokenCredential } from '@azure/identity'
import { once } from '../../once'
import type { Settings } from '../settings'

/** The app's identity. `@azure/identity` loads when the first token is asked for. */
export function createCredential(settings: Settings, clientId = settings.azureClientId): TokenCredential {
  const load = once(async (): Promise<TokenCredential> => {
    const identity = await import('@azure/identity')
    // A developer's machine has no managed identity, and looking for one means calling the metadata address.
    if (settings.local && !process.env.IDENTITY_ENDPOINT) {
      return new identity.ChainedTokenCredential(
        new identity.AzureCliCredential(),
        new identity.AzureDeveloperCliCredential(),
      )
    }
    return new identity.ManagedIdentityCredential({ clientId })
  })
  return { getToken: async (scopes, options) => (await load()).getToken(scopes, options) }
}
