import type { BlobDownloadResponseParsed, BlobItem, ContainerClient } from '@azure/storage-blob'
import { StorageInputError, StorageServiceError } from '../errors'
import { codeOf, statusOf } from '../service/failure'
import { managedIdentity, type Credential } from '../service/identity'
import { Requests, type Request, type TimeoutOptions } from '../service/requests'

export interface BlobStorageOptions extends TimeoutOptions {
  container: string
  /** The account's blob endpoint, such as `https://NAME.blob.core.windows.net`. */
  url?: string
  /** Used with `url`. The app's managed identity by default. */
  credential?: Credential
  /** In place of `url`, for an emulator. */
  connectionString?: string
  /** Creates the container when a call finds it missing. */
  createIfMissing?: boolean
}

type Send<T> = (client: ContainerClient, abortSignal: AbortSignal, allow: (bytes: number) => void) => Promise<T>

const ROLE = 'the role Storage Blob Data Contributor, or Storage Blob Data Owner for items with a ttl'

/** One blob container. The SDK is loaded by the first request. */
export class BlobContainer {
  readonly #options: BlobStorageOptions
  readonly #requests: Requests
  #client?: Promise<ContainerClient>

  constructor(options: BlobStorageOptions) {
    if (!/^(?=.{3,63}$)[a-z0-9]+(-[a-z0-9]+)*$/.test(options.container ?? '')) {
      const rule = '3 to 63 lower-case letters, digits and single hyphens'
      throw new StorageInputError('invalid_option', `The name of a blob container must be ${rule}.`)
    }
    if (!options.connectionString && !URL.canParse(options.url ?? '')) {
      throw new StorageInputError(
        'invalid_option',
        'Blob storage needs the "url" of an account, or a "connectionString".',
      )
    }
    this.#options = options
    this.#requests = new Requests(`The blob container "${options.container}"`, ROLE, options)
  }

  async send<T>(request: Request, send: Send<T>): Promise<T> {
    const client = await (this.#client ??= connect(this.#options))
    const attempt = (): Promise<T> =>
      this.#requests.send(request, (abortSignal, allow) =>
        send(client, abortSignal, allow).catch((error: unknown) => {
          if (codeOf(error) !== 'ContainerNotFound') throw error
          const message = `The blob container "${this.#options.container}" does not exist. Check its name, or create it.`
          throw new StorageServiceError('container_missing', message)
        }),
      )
    try {
      return await attempt()
    } catch (error) {
      if (!this.#options.createIfMissing || codeOf(error) !== 'container_missing') throw error
      const creation = { repeatable: true, signal: request.signal }
      await this.#requests.send(creation, (abortSignal) => client.createIfNotExists({ abortSignal }))
      return attempt()
    }
  }

  /** A blob's properties and its first `count` bytes (all by default), or undefined if it is missing. */
  download(
    name: string,
    signal?: AbortSignal,
    count?: number,
  ): Promise<{ properties: BlobDownloadResponseParsed; bytes: Buffer } | undefined> {
    return this.send({ repeatable: true, signal }, async (client, abortSignal, allow) => {
      const options = { abortSignal, maxRetryRequests: 0 }
      const properties = await client.getBlobClient(name).download(0, count, options).catch(ifMissing)
      if (!properties) return undefined
      allow(properties.contentLength ?? 0)
      return { properties, bytes: await readAll(properties.readableStreamBody!) }
    })
  }

  /** One page of blobs with their metadata. */
  listPage(
    prefix: string,
    position: string | undefined,
    maxPageSize: number,
    signal?: AbortSignal,
  ): Promise<{ blobs: BlobItem[]; position?: string }> {
    return this.send({ repeatable: true, signal, bytes: maxPageSize * 1024 }, async (client, abortSignal) => {
      const blobs = client.listBlobsFlat({ prefix: prefix || undefined, includeMetadata: true, abortSignal })
      const page = await blobs.byPage({ continuationToken: position, maxPageSize }).next()
      if (page.done) return { blobs: [] }
      return { blobs: page.value.segment.blobItems ?? [], position: page.value.continuationToken || undefined }
    })
  }
}

/** Turns a missing blob, and only that, into undefined. */
export function ifMissing(error: unknown): undefined {
  if (codeOf(error) === 'BlobNotFound') return undefined
  throw error
}

/** Azure and Azurite differ in which of these they give for one condition. */
export function ifConditionFailed(error: unknown): undefined {
  if (codeOf(error) === 'BlobAlreadyExists' || (statusOf(error) === 412 && !codeOf(error)?.startsWith('Lease'))) return
  return ifMissing(error)
}

function readAll(stream: NodeJS.ReadableStream): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    stream.on('data', (chunk: Buffer) => chunks.push(chunk))
    stream.on('end', () => resolve(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks))).on('error', reject)
  })
}

async function connect({ container, connectionString, url, credential }: BlobStorageOptions): Promise<ContainerClient> {
  const { BlobServiceClient } = await import('@azure/storage-blob')
  const options = { retryOptions: { maxTries: 1 } }
  if (!connectionString) {
    return new BlobServiceClient(url!, credential ?? (await managedIdentity()), options).getContainerClient(container)
  }
  try {
    return BlobServiceClient.fromConnectionString(connectionString, options).getContainerClient(container)
  } catch {
    // The SDK's error may quote the string, key and all.
    throw new StorageInputError('invalid_option', 'The connection string is not that of a storage account.')
  }
}
