import { BlobStorage, CosmosStorage, GatewayStorage } from 'turnkeep/storage'

/**
 * The providers that these settings name. The contract suite, the random-call test and the linearizability test then
 * run on them in place of the emulators. They write keys under `contract-suite/`, and six such as `__proto__`.
 *
 * - Blob: `CONTRACT_BLOB_URL` or `CONTRACT_BLOB_CONNECTION_STRING`.
 * - Cosmos: `CONTRACT_COSMOS_ENDPOINT`, `CONTRACT_COSMOS_DATABASE` (`turnkeep`) and, without `az login`,
 *   `CONTRACT_COSMOS_KEY`. Set a Blob account too, which then serves for overflow.
 * - `CONTRACT_CONTAINER` (`data`) must exist, and for Cosmos also a blob container of that name with `-overflow` added.
 * - A running app's gateway: `CONTRACT_GATEWAY_URL` and `CONTRACT_GATEWAY_KEY`.
 */
export function accountsFrom(environment: Record<string, string | undefined>) {
  const setting = (name: string) => environment[`CONTRACT_${name}`]?.trim() || undefined
  let signIn
  const credential = {
    async getToken(scopes, options) {
      signIn ??= new (await import('@azure/identity')).AzureCliCredential()
      return signIn.getToken(scopes, options)
    },
  }
  const container = setting('CONTAINER') ?? 'data'
  const account = { url: setting('BLOB_URL'), connectionString: setting('BLOB_CONNECTION_STRING'), credential }
  const blob = (name: string) => (account.url || account.connectionString ? { ...account, container: name } : undefined)
  const endpoint = setting('COSMOS_ENDPOINT')
  const gateway = setting('GATEWAY_URL')
  const cosmos = {
    endpoint,
    key: setting('COSMOS_KEY'),
    database: setting('COSMOS_DATABASE') ?? 'turnkeep',
    credential,
  }
  const accounts = new Map()
  if (endpoint)
    accounts.set('cosmos', new CosmosStorage({ ...cosmos, container, overflow: blob(`${container}-overflow`) }))
  else if (blob(container)) accounts.set('blob', new BlobStorage(blob(container)))
  if (gateway) accounts.set('gateway', new GatewayStorage({ url: gateway, key: setting('GATEWAY_KEY') }))
  return accounts
}
