// The Functions host passes a request's headers to the worker in one bag with its body fields and query parameters,
// under the name "Headers". A field or parameter of that name, in any letter case, takes their place.
import type { IncomingMessage } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { z } from 'zod'

/** The platform reads any body first. Here a larger one stays a stream, so that the app can refuse it unread. */
const LONGEST_READ_BYTES = 1024 * 1024

type Body = AsyncIterable<Uint8Array> | Buffer

export async function asThePlatformPasses(
  { method, headers }: IncomingMessage,
  url: URL,
  chunks: AsyncIterable<Uint8Array>,
): Promise<{ headers: string[][]; body?: Body }> {
  const hasBody = method !== 'GET' && method !== 'HEAD'
  const read = hasBody && Number(headers['content-length']) <= LONGEST_READ_BYTES ? await buffer(chunks) : undefined
  const usurper = [...url.searchParams, ...fieldsOf(read)].find(([name]) => name.toLowerCase() === 'headers')
  // The worker looks for the exact name, and under any other finds no headers at all.
  const passed = usurper ? usurper[0] === 'Headers' && z.looseObject({}).safeParse(usurper[1]).data : headers
  return {
    headers: Object.entries(passed || {}).map(([name, value]) => [name, String(value)]),
    body: hasBody ? (read ?? chunks) : undefined,
  }
}

/** The platform leaves out a field that holds a list. */
function fieldsOf(body: Buffer | undefined): [string, unknown][] {
  try {
    const text = new TextDecoder().decode(body)
    if (!/"headers"/i.test(text)) return []
    return Object.entries(JSON.parse(text) as object).filter(([, value]) => !Array.isArray(value))
  } catch {
    return []
  }
}
