import { buffer } from 'node:stream/consumers'
import type { Container } from '@azure/cosmos'
import type { ContainerClient } from '@azure/storage-blob'
import { forEachBounded } from '../../storage/batch'
import { ifMissing } from '../../storage/blob/blob-container'
import { isRecord } from '../../storage/call-input'
import type { StorageValue } from '../../storage/contract'
import { WELL_KNOWN_CHANNELS } from '../../threads/people/person-keys'

export interface LegacyItem {
  key: string
  value: StorageValue
  ttl?: number
  /** Set when the key may not be the one that the bot uses. */
  doubt?: string
}

export type Found = LegacyItem | { name: string; problem: string }

const PAGE_SIZE = 100
const LONGEST_BLOB_NAME = 1024
const LARGEST_BLOB = 32 * 1024 * 1024

const STATE_KEY = /^([^/:]+)(?::[^/]+)?\/(?:conversations\/[^/]+(?:\/users\/[^/]+)?|users\/[^/]+)$/

/** The items of a container written by either SDK's `BlobsStorage`, or Bot Framework's older `BlobStorage`. */
export async function* blobItems(container: ContainerClient, channels: string[]): AsyncGenerator<Found[]> {
  const known = new Set([...WELL_KNOWN_CHANNELS, ...channels.map((channel) => channel.trim().toLowerCase())])
  for await (const page of container.listBlobsFlat().byPage({ maxPageSize: PAGE_SIZE })) {
    const found: Found[] = []
    await forEachBounded(page.segment.blobItems, undefined, async ({ name, properties }) => {
      if (properties.contentLength! > LARGEST_BLOB) return void found.push({ name, problem: 'is over 16 MB' })
      const download = await container.getBlobClient(name).download().catch(ifMissing)
      if (download) found.push(blobItem(name, await buffer(download.readableStreamBody!), known))
    })
    yield found
  }
}

function blobItem(name: string, bytes: Buffer, channels: Set<string>): Found {
  let content: StorageValue
  try {
    content = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes)) as StorageValue
  } catch {
    return { name, problem: 'is not JSON in UTF-8' }
  }
  if (!isRecord(content)) return { name, problem: 'is not a JSON object' }
  if (content.id === name && 'realId' in content) return unwrap(name, content)
  if (name.length >= LONGEST_BLOB_NAME) return { name, problem: 'has a name that was cut short, so its key is lost' }
  let key: string
  try {
    // The Agents SDK puts a slash before every key.
    key = decodeURIComponent(name).replace(/^\//, '')
  } catch {
    return { name, problem: 'has a name that neither SDK would give it' }
  }
  // A blob's name has lost the slash that ends the keys of the SDKs' conversation and user state.
  const channel = STATE_KEY.exec(key)?.[1]
  const value = withoutETag(content)
  if (channel === undefined) return { key, value }
  if (channels.has(channel.toLowerCase())) return { key: `${key}/`, value }
  const doubt = `Keys under ${JSON.stringify(channel)} look like bot state. If that is a channel, name it with --channel.`
  return { key, value, doubt }
}

/** The items of a container written by either SDK's `CosmosDbPartitionedStorage`. */
export async function* cosmosItems(container: Container, keySuffix = ''): AsyncGenerator<Found[]> {
  for await (const page of container.items.readAll({ maxItemCount: PAGE_SIZE }).getAsyncIterator()) {
    const documents = (page.resources ?? []) as (StorageValue & { id: string; ttl?: number; _ts: number })[]
    yield documents.flatMap((document) => {
      if (!document.id.endsWith(keySuffix)) return []
      const item = unwrap(document.id, document)
      if (!document.ttl || document.ttl < 0) return [item]
      const ttl = document._ts + document.ttl - Date.now() / 1000
      return ttl > 0 ? [{ ...item, ttl }] : []
    })
  }
}

function unwrap(name: string, { realId, document }: StorageValue): Found {
  if (typeof realId !== 'string' || !isRecord(document)) return { name, problem: 'has no "realId" and "document"' }
  return { key: realId, value: withoutETag(document as StorageValue) }
}

function withoutETag({ eTag: _, ...value }: StorageValue): StorageValue {
  return value
}
