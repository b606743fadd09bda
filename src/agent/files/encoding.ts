// Turns a text file's bytes into its text. The detector names the encoding, and a guess that is in doubt is refused.
// A least confidence will not do: a right guess at a short Western file scores as low as a wrong one.
import { isUtf8 } from 'node:buffer'
import { decode } from 'iconv-lite'
import { chardet } from 'jschardet'

/** The detector gives at least this where the bytes prove the encoding, as they do in Unicode and ASCII. */
const PROVEN = 0.8
/** A guess is clear if it leads every other reading by this much, and rests on this many different bytes past ASCII. */
const CLEAR = { lead: 0.02, bytes: 6 }

/** The encodings that the bytes may have, the likeliest first. */
export const candidatesFor = (bytes: Uint8Array, unlikely: string[] = []): chardet.DetectionResult[] =>
  chardet.detectAll(bytes, {
    maxBytes: bytes.length || 1,
    encodingEra: chardet.EncodingEra.MODERN_WEB,
    preferSuperset: true,
    ignoreThreshold: true,
    // The decoder has none of these, and takes the byte order mark off plain UTF-8.
    excludeEncodings: ['utf-8-sig', 'iso2022_jp_2', 'iso2022_jp_2004', 'iso2022_jp_ext', ...unlikely],
  })

/** The detector scores only the first 16 KB, and a table's first accent may come long after that. */
function withoutLongAscii(bytes: Buffer): Buffer {
  const ends = (ascii: string): string => `${ascii.slice(0, 40).split('\n')[0]}\n${ascii.slice(-40).split('\n').at(-1)}`
  return Buffer.from(bytes.toString('latin1').replace(/(?<![^\x80-\xff])[^\x80-\xff]{81,}/g, ends), 'latin1')
}

/** One stray byte, as from a row that another program has added, makes UTF-8 look like a code page. */
function isMostlyUtf8(bytes: Buffer): boolean {
  const text = bytes.toString()
  return text.replace(/[\0-\x7f\ufffd]+/g, '').length >= text.replace(/[^\ufffd]+/g, '').length
}

/**
 * Nothing in a file names its code page, and one byte is "£" in the Western one and "Ł" in the next. So the detector's
 * guess counts only if it is clear, or if it is what Western Windows, the commonest source, would have meant.
 */
function codePageOf(bytes: Buffer): string | undefined {
  const sample = withoutLongAscii(bytes)
  const [best, ...others] = candidatesFor(sample)
  if (!best?.encoding || isMostlyUtf8(sample)) return undefined
  const text = decode(sample, best.encoding)
  const readsTheSame = (encoding: string | null): boolean => encoding !== null && decode(sample, encoding) === text
  if (readsTheSame('windows-1252')) return best.encoding
  const rivals = others.filter(({ confidence }) => best.confidence - confidence < CLEAR.lead)
  const hasEvidence = [...new Set(sample)].filter((byte) => byte > 0x7f).length >= CLEAR.bytes
  return hasEvidence && rivals.every(({ encoding }) => readsTheSame(encoding)) ? best.encoding : undefined
}

/** A text whose encoding cannot be told must be valid UTF-8. Throws if it is not. */
export function decodeText({ buffer, byteOffset, byteLength }: Uint8Array): string {
  const bytes = Buffer.from(buffer, byteOffset, byteLength)
  const [found] = candidatesFor(bytes)
  // The detector takes an accent in the last byte for UTF-8 that has been cut off, unless a line end follows it.
  const isProven = found && found.confidence >= PROVEN && (found.encoding !== 'utf-8' || isUtf8(bytes))
  const encoding = isProven ? found.encoding : codePageOf(Buffer.concat([bytes, Buffer.from('\n')]))
  return encoding ? decode(bytes, encoding) : new TextDecoder('utf-8', { fatal: true }).decode(bytes)
}
