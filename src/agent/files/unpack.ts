// An Office file is a zip archive, which may unpack to a thousand times its size and need not declare that truly.
import { Readable } from 'node:stream'
import { zipSync } from 'fflate'
import JSZip from 'jszip'
import { forParser } from './office-xml'

const MAX_ENTRIES = 10_000

export class TooLargeError extends Error {}

/** The archive's XML alone, packed again without compression, so that a parser gets only what has been counted. */
export async function unpackedWithin(bytes: Uint8Array, maxBytes: number): Promise<Buffer> {
  const entries = (await JSZip.loadAsync(bytes)).file(/\.(xml|rels)$/i)
  if (entries.length > MAX_ENTRIES) throw new TooLargeError()
  const parts = new Map<string, Uint8Array>()
  let room = maxBytes
  for (const entry of entries) {
    const chunks: Buffer[] = []
    const source = entry.nodeStream()
    for await (const chunk of new Readable().wrap(source) as AsyncIterable<Buffer>) {
      if ((room -= chunk.length) < 0) throw new TooLargeError()
      chunks.push(chunk)
    }
    const xml = Buffer.concat(chunks)
    const part = forParser(entry.name, xml)
    if ((room -= part.length - xml.length) < 0) throw new TooLargeError()
    parts.set(entry.name, part)
  }
  return Buffer.from(zipSync(Object.fromEntries(parts), { level: 0 }).buffer)
}
