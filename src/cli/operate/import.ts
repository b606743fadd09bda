import { parseArgs } from 'node:util'
import { TurnkeepError } from '../../errors'
import { createCredential } from '../../functions/clients/credential'
import { createStorage } from '../../functions/clients/storages'
import { containers } from '../../functions/resources'
import type { Settings } from '../../functions/settings'
import { cosmosClient } from '../../storage/cosmos/cosmos-connection'
import { diagnose } from '../../storage/service/failure'
import { copyItems, type Tally } from './import-copy'
import { blobItems, cosmosItems, type Found } from './import-sources'
import { localSettings } from './local-runtime'

export const help = `Usage: turnkeep import --from blob --container NAME [--url URL] [--channel ID]...
       turnkeep import --from cosmos --database NAME --container NAME [--url URL] [--key-suffix TEXT]

Copies what the Agents SDK or Bot Framework for JavaScript stored into the agent's data, under the same keys.
The source is only read. Keys that are already present are left alone, so it is safe to run again.

  --url URL          The source account. By default, the one in this app's settings.
  --dry-run          Count what would be copied, and copy nothing.
  --overwrite        Replace keys that are already present.
  --channel ID       A channel id of your own that the bot's state keys start with.
  --key-suffix TEXT  Copy only the items written with this keySuffix.

The source is opened with your Azure sign-in, or with IMPORT_CONNECTION_STRING (blob) or IMPORT_COSMOS_KEY.`

const options = {
  from: { type: 'string' },
  container: { type: 'string' },
  database: { type: 'string' },
  url: { type: 'string' },
  channel: { type: 'string', multiple: true },
  'key-suffix': { type: 'string' },
  'dry-run': { type: 'boolean' },
  overwrite: { type: 'boolean' },
} as const

interface Source {
  container: string
  database?: string
  url?: string
  channel?: string[]
  'key-suffix'?: string
}

const PROGRESS_EVERY_MS = 1000

export async function run(args: string[]): Promise<number> {
  const { from, 'dry-run': dryRun, overwrite, container, ...rest } = parseArgs({ args, options }).values
  const kind = from?.trim().toLowerCase()
  if (kind !== 'blob' && kind !== 'cosmos') throw misuse('Say where the data is: --from blob, or --from cosmos.')
  if (!container?.trim()) throw misuse('Name the source with --container.')
  if (rest.url !== undefined && !/^https?:$/.test(URL.canParse(rest.url) ? new URL(rest.url).protocol : '')) {
    throw misuse('--url must be an address that starts with https://.')
  }
  const settings = await localSettings()
  if (settings.storageProvider === 'memory') throw misuse('STORAGE_PROVIDER is memory, which would not keep the copy.')
  const source = { ...rest, container: container.trim() }
  const pages = await (kind === 'blob' ? openBlob : openCosmos)(source, settings)

  const storageAccount = createCredential(settings, settings.storageAccount.clientId)
  const target = createStorage('data', settings, { app: createCredential(settings), storageAccount })
  const summary = ({ copied, present, skipped }: Tally): string =>
    `${copied} ${dryRun ? 'to copy' : 'copied'}, ${present} already present, ${skipped} skipped`
  let shownAt = 0
  const onProgress = (tally: Tally): void => {
    if (Date.now() - shownAt < PROGRESS_EVERY_MS) return
    shownAt = Date.now()
    console.error(`So far: ${summary(tally)}`)
  }
  const tally = await copyItems(explained(pages, source), target, {
    dryRun,
    overwrite,
    onProgress,
    warn: console.error,
  })
  console.log(`${dryRun ? 'Dry run' : 'Done'}: ${summary(tally)}.`)
  return tally.skipped > 0 ? 1 : 0
}

async function openBlob(source: Source, settings: Settings): Promise<AsyncIterable<Found[]>> {
  const { BlobServiceClient } = await import('@azure/storage-blob')
  const open = ({ connectionString, blobServiceUri }: Settings['storageAccount']) => {
    const retries = { retryOptions: { retryDelayInMs: 500 } }
    try {
      return connectionString
        ? BlobServiceClient.fromConnectionString(connectionString, retries)
        : new BlobServiceClient(blobServiceUri!, createCredential(settings), retries)
    } catch {
      throw misuse('The connection string is not that of a storage account.')
    }
  }
  const connectionString = source.url ? undefined : process.env.IMPORT_CONNECTION_STRING?.trim()
  const own = open(settings.storageAccount)
  const account = source.url || connectionString ? open({ connectionString, blobServiceUri: source.url }) : own
  if (settings.storageProvider === 'blob' && sameAddress(account.url, own.url)) refuseTarget(source)
  return blobItems(account.getContainerClient(source.container), source.channel ?? [])
}

async function openCosmos(source: Source, settings: Settings): Promise<AsyncIterable<Found[]>> {
  const endpoint = source.url ?? settings.cosmosEndpoint
  const database = source.database?.trim()
  if (!endpoint || !database) throw misuse('Name the Cosmos account with --url, and its database with --database.')
  const isOwn = settings.cosmosEndpoint !== undefined && sameAddress(endpoint, settings.cosmosEndpoint)
  if (settings.storageProvider === 'cosmos' && isOwn && database === settings.cosmosDatabase) refuseTarget(source)
  const key = process.env.IMPORT_COSMOS_KEY?.trim() || (isOwn ? settings.cosmosKey : undefined)
  const client = await cosmosClient({ endpoint, key, credential: createCredential(settings) }, 20)
  return cosmosItems(client.database(database).container(source.container), source['key-suffix'])
}

async function* explained(pages: AsyncIterable<Found[]>, { container }: Source): AsyncGenerator<Found[]> {
  try {
    yield* pages
  } catch (error) {
    const { reason, kind } = diagnose(error)
    const advice = kind === 'denied' ? 'Check your sign-in or key.' : 'Check its name and address, then run this again.'
    throw new TurnkeepError(
      'import_source_failed',
      `The source "${container}" could not be read (${reason}). ${advice}`,
    )
  }
}

function refuseTarget({ container }: Source): void {
  if (container === containers.data) throw misuse(`The source is the container "${container}" that the copy goes into.`)
}

function sameAddress(one: string, other: string): boolean {
  const plain = (address: string): string => new URL(address).href.replace(/\/*(\?.*)?$/, '')
  return plain(one) === plain(other)
}

function misuse(message: string): TurnkeepError {
  return new TurnkeepError('invalid_arguments', `${message} See "turnkeep import --help".`)
}
