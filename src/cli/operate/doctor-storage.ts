import { randomUUID } from 'node:crypto'
import { blobOptions } from '../../functions/clients/storages'
import { containers, overflowContainers, queues } from '../../functions/resources'
import type { Runtime } from '../../functions/runtime'
import { BlobStorage, type StorageV2 } from '../../storage'
import { roleFix, rootCause, signInFix, type Finding } from './doctor-finding'

/** A service, and what to suggest when it fails. */
interface Service {
  role: string
  address: string
  /** The setting that holds its key, unless it is reached with an identity. */
  keySetting?: string
}

/** Starts a real call on each container and queue that the app uses. */
export function checkStorage(runtime: Runtime): Promise<Finding>[] {
  const { settings, storageQueues } = runtime
  if (!storageQueues) {
    return [Promise.resolve({ status: 'note', subject: 'Storage', detail: 'memory has no service or queue to check.' })]
  }
  const keySetting = settings.storageAccount.connectionString && 'AzureWebJobsStorage'
  const blob = { role: 'Storage Blob Data Owner', address: 'AzureWebJobsStorage__blobServiceUri', keySetting }
  const queue = { role: 'Storage Queue Data Contributor', address: 'AzureWebJobsStorage__queueServiceUri', keySetting }
  const cosmos = {
    role: 'Cosmos DB Built-in Data Contributor',
    address: 'COSMOS_ENDPOINT',
    keySetting: settings.cosmosKey && 'COSMOS_KEY',
  }
  const useCosmos = settings.storageProvider === 'cosmos'
  const container = (name: string, storage: StorageV2) =>
    attempt(`${useCosmos ? 'Cosmos' : 'Blob'} container "${name}"`, useCosmos ? cosmos : blob, () => roundTrip(storage))
  const overflow = (name: string) =>
    attempt(`Blob container "${name}"`, blob, () =>
      roundTrip(new BlobStorage(blobOptions(name, settings, runtime.credential()))),
    )

  return [
    container(containers.threads, runtime.threadStorage),
    container(containers.data, runtime.dataStorage),
    ...(useCosmos ? Object.values(overflowContainers).map(overflow) : []),
    attempt(`Queue "${queues.wakeups}"`, queue, async () => {
      const waiting = await storageQueues.wakeups.count()
      // Receiving would hide a real wake-up from the worker. One for a thread that does not exist is dropped.
      await runtime.queue.send({ threadId: 'doctor' }, 0)
      return { detail: `took a message, and held ${waiting} before.` }
    }),
    attempt(`Queue "${queues.poison}"`, queue, async () => {
      const poisoned = await storageQueues.poison.count()
      if (poisoned === 0) return { detail: 'is empty.' }
      const fix = 'The next cleanup brings them back. The "wakeup.failed" lines in the log say why they failed.'
      return { status: 'note', detail: `holds ${poisoned} that failed.`, fix }
    }),
  ]
}

/** The item expires by itself, in case this process dies before it is deleted. */
async function roundTrip(storage: StorageV2): Promise<{ detail: string }> {
  const key = `doctor/${randomUUID()}`
  const written = await storage.write({ [key]: {} }, { mode: 'createOnly', ttl: 600 })
  written.assertSucceeded()
  const [read] = await Promise.all([storage.read([key]), storage.list(key)])
  read.assertSucceeded()
  const deleted = await storage.delete([key])
  deleted.assertSucceeded()
  return { detail: 'wrote, read, listed and deleted an item.' }
}

async function attempt(
  subject: string,
  service: Service,
  check: () => Promise<Pick<Finding, 'detail'> & Partial<Finding>>,
): Promise<Finding> {
  try {
    return { status: 'ok', subject, ...(await check()) }
  } catch (error) {
    const { status, codes } = rootCause(error)
    const reason = [status, codes.at(-1)].filter(Boolean).join(' ') || 'no answer'
    return { status: 'FAIL', subject, detail: `could not be used (${reason}).`, fix: fixFor(error, service) }
  }
}

function fixFor(error: unknown, { role, address, keySetting }: Service): string {
  const { status, codes, noToken } = rootCause(error)
  if (noToken) return signInFix
  if (status === 401 || status === 403) {
    return keySetting ? `The key in ${keySetting} was refused, or keys are turned off on the account.` : roleFix(role)
  }
  if (status === 404 || codes.includes('container_missing')) {
    return 'It does not exist, and an identity may not create it. Run "azd provision", or create it yourself.'
  }
  if (codes.includes('container_unsuitable')) return 'Its partition key must be /id. Create it again with that key.'
  if (status !== undefined) return (error as Error).message
  const setting = keySetting === 'AzureWebJobsStorage' ? keySetting : address
  return `Check the address in ${setting}. For an emulator, "turnkeep dev" must be running in this folder.`
}
