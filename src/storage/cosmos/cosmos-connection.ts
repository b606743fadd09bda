import type { Container, ContainerRequest, CosmosClient, CosmosHeaders } from '@azure/cosmos'
import type { BlobStorageOptions } from '../blob/blob-container'
import { COSMOS_CONTAINER_DEFINITION } from '../cosmos-container'
import { StorageInputError, StorageServiceError } from '../errors'
import { statusOf } from '../service/failure'
import { managedIdentity, type Credential } from '../service/identity'
import { Requests, type Request, type TimeoutOptions } from '../service/requests'

export interface CosmosStorageOptions extends TimeoutOptions {
  endpoint: string
  database: string
  /** Its partition key must be `/id`. */
  container: string
  /** The app's managed identity by default. */
  credential?: Credential
  /** In place of a credential, for an emulator. */
  key?: string
  /** A blob container for values that do not fit an item's 2 MB. Without it such values are refused. */
  overflow?: BlobStorageOptions
  /** Creates the database and container if they are missing. Cosmos allows that only with a key. */
  createIfMissing?: boolean
  /** Called with the request units of every answer. */
  onRequestCharge?: (requestUnits: number) => void
}

type Send<T> = (container: Container, abortSignal: AbortSignal) => Promise<T>

const ROLE = 'the role Cosmos DB Built-in Data Contributor'
const OWNER_MISSING = 1003
const SESSION_BEHIND = 1002

/** One Cosmos container. The SDK is loaded, and the container checked, by the first request. */
export class CosmosConnection {
  readonly #options: CosmosStorageOptions
  readonly #requests: Requests
  readonly #label: string
  #client?: Promise<CosmosClient>
  #opening?: Promise<Container>
  #container?: Container

  constructor(options: CosmosStorageOptions) {
    if (!URL.canParse(options.endpoint) || !options.database || !options.container) {
      const message = 'Cosmos storage needs an "endpoint" URL, and the names of a "database" and a "container".'
      throw new StorageInputError('invalid_option', message)
    }
    this.#options = options
    this.#label = `The Cosmos container "${options.database}/${options.container}"`
    this.#requests = new Requests(this.#label, ROLE, options)
  }

  async send<T>(request: Request, send: Send<T>): Promise<T> {
    request.signal?.throwIfAborted()
    const container = this.#container ?? (await untilAborted((this.#opening ??= this.#open()), request.signal))
    return this.#requests.send(request, (abortSignal) => send(container, abortSignal))
  }

  /** Reports what an answer cost, and gives undefined for one whose status is `expected`. */
  async answer<T extends { headers: CosmosHeaders }>(sent: Promise<T>, ...expected: number[]): Promise<T | undefined> {
    let response: T | undefined
    let failure: unknown
    try {
      response = await sent
    } catch (error) {
      failure = error
    }
    // A read resolves on 404 where the other calls throw.
    const outcome = (response ?? failure) as { headers?: CosmosHeaders; substatus?: number }
    this.charge(Number(outcome.headers?.['x-ms-request-charge']))
    const status = statusOf(outcome)
    if (status === 404) {
      if (outcome.substatus === SESSION_BEHIND) throw new Error('the replica is behind this session')
      if (outcome.substatus === OWNER_MISSING || !expected.includes(404)) throw this.missing()
    }
    if (status !== undefined && expected.includes(status)) return undefined
    if (response) return response
    throw failure
  }

  charge(requestUnits: number): void {
    if (!(requestUnits > 0)) return
    try {
      this.#options.onRequestCharge?.(requestUnits)
    } catch (error) {
      // A faulty meter must not make a write that succeeded look failed.
      process.emitWarning(`onRequestCharge threw: ${String(error)}`)
    }
  }

  /** The error for a container that is not there. The next call looks again. */
  missing(): StorageServiceError {
    this.#container = undefined
    return new StorageServiceError('container_missing', `${this.#label} does not exist. Check its name, or create it.`)
  }

  // The SDK would fetch the definition before its first write anyway, and it reads a missing container as a missing item.
  async #open(): Promise<Container> {
    try {
      const client = await (this.#client ??= cosmosClient(this.#options))
      const container = client.database(this.#options.database).container(this.#options.container)
      const paths = await this.#requests.send({ repeatable: true }, async (abortSignal) => {
        const found = await this.answer(container.read({ abortSignal }), 404)
        return (found ?? (await this.#create(client, container, abortSignal))).resource?.partitionKey?.paths
      })
      if (paths?.join() === '/id') return (this.#container = container)
      const message = `${this.#label} has the partition key ${paths?.join()}. Use a container whose partition key is /id.`
      throw new StorageServiceError('container_unsuitable', message)
    } finally {
      this.#opening = undefined
    }
  }

  async #create(client: CosmosClient, container: Container, abortSignal: AbortSignal): ReturnType<Container['read']> {
    if (!this.#options.createIfMissing) throw this.missing()
    const definition = { id: container.id, ...structuredClone(COSMOS_CONTAINER_DEFINITION) } as ContainerRequest
    await this.answer(client.databases.create({ id: container.database.id }, { abortSignal }), 409)
    await this.answer(container.database.containers.create(definition, { abortSignal }), 409)
    return container.read({ abortSignal })
  }
}

export async function cosmosClient(
  { endpoint, key, credential }: Pick<CosmosStorageOptions, 'endpoint' | 'key' | 'credential'>,
  throttleRetries = 0,
): Promise<CosmosClient> {
  const { CosmosClient } = await import('@azure/cosmos')
  return new CosmosClient({
    endpoint,
    ...(key ? { key } : { aadCredentials: credential ?? (await managedIdentity()) }),
    // Discovery costs a request at start and retries writes by itself. The account's endpoint leads to its write region.
    connectionPolicy: { enableEndpointDiscovery: false, retryOptions: { maxRetryAttemptCount: throttleRetries } },
  })
}

// Other calls share the work, so one caller's abort ends only its own wait.
function untilAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  if (!signal) return work
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason)
    signal.addEventListener('abort', abort)
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort))
  })
}
