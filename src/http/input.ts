import type { MiddlewareHandler } from 'hono'
import { z } from 'zod'
import { parseExact, type LargeNumber } from '../exact-json'
import { requestRoom } from '../room'
import { HttpProblem } from './problems'

export const megabyte = 1024 * 1024

interface BodyRules {
  maxBodyBytes?: number | undefined
  mayBeEmpty: boolean
  largeNumbers?: 'asText' | 'refuse' | undefined
}

/** Reads a body as JSON, whatever type it claims. Throws `body_too_large`, `invalid_json` or `instance_busy`. */
export async function readJson(
  request: Request,
  { maxBodyBytes = megabyte, mayBeEmpty, largeNumbers }: BodyRules,
): Promise<unknown> {
  const bytes = await readBytes(request, maxBodyBytes)
  if (mayBeEmpty && bytes.length === 0) return undefined
  const { value, large } = await parseJson(bytes)
  if (!large || largeNumbers !== 'refuse') return value
  const detail = `${JSON.stringify(large.path)}: ${large.digits} is too large to be kept exactly as a number. Send it as a string. Nothing was done.`
  throw new HttpProblem(400, 'invalid_request', detail)
}

/** Checks a body or a query against a schema. Throws `invalid_request` (400), naming the fields at fault. */
export function checkInput<T>(schema: z.ZodType<T>, input: unknown): T {
  const checked = schema.safeParse(input)
  if (checked.success) return checked.data
  const causes = checked.error.issues.slice(0, 5).map(({ path, message }) => {
    const field = path.map(String).join('.')
    return `${field ? `"${field.slice(0, 200)}"` : 'The request'}: ${message.slice(0, 300)}`
  })
  throw new HttpProblem(400, 'invalid_request', causes.join('; '))
}

const roomTaken = new WeakMap<Request, number>()

/** Comes when the request's handler has ended, and no longer holds its body. */
export function letGoOfBody(request: Request): void {
  requestRoom.giveBack(roomTaken.get(request) ?? 0)
  roomTaken.delete(request)
}

/** It gives back its room at once, so that of several requests which arrive together, some get through. */
function tooBusy(request: Request): HttpProblem {
  letGoOfBody(request)
  const detail = 'This instance has too many large requests under way. Nothing was done. Send the request again.'
  return new HttpProblem(503, 'instance_busy', detail, { 'retry-after': '5' })
}

/** Room is taken as the bytes arrive, so that a caller who only announces a large body keeps nobody out. */
async function readBytes(request: Request, limitBytes: number): Promise<Buffer> {
  const tooLarge = (): HttpProblem => {
    const limit = limitBytes % megabyte === 0 ? `${limitBytes / megabyte} MB` : `${limitBytes} bytes`
    return new HttpProblem(413, 'body_too_large', `The request body is over the limit of ${limit}.`)
  }
  const announced = Number(request.headers.get('content-length')) || 0
  if (announced > limitBytes) throw tooLarge()

  const chunks: Uint8Array[] = []
  let size = 0
  let refusal: HttpProblem | undefined
  try {
    // Cancelling would close the connection before the caller has the refusal.
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      const grown = size + chunk.byteLength
      if (grown > limitBytes) refusal = tooLarge()
      else if (!requestRoom.fits(Math.max(grown, announced), size)) refusal = tooBusy(request)
      if (refusal) break
      requestRoom.take(chunk.byteLength)
      roomTaken.set(request, (size = grown))
      chunks.push(chunk)
    }
  } catch {
    throw new HttpProblem(400, 'body_incomplete', 'The connection closed before the whole request body arrived.')
  }
  if (refusal) throw refusal
  return Buffer.concat(chunks)
}

async function parseJson(bytes: Buffer): Promise<{ value: unknown; large?: LargeNumber }> {
  if (bytes.length === 0) throw new HttpProblem(400, 'invalid_json', 'The request has no body. Send a JSON object.')
  try {
    return await parseExact(new TextDecoder('utf-8', { fatal: true }).decode(bytes))
  } catch (error) {
    throw new HttpProblem(400, 'invalid_json', `The request body is not JSON in UTF-8: ${(error as Error).message}`)
  }
}

/** An empty value is unset, and `code` is the platform's own: it carries the function key. */
export function queryOf(request: Request): Record<string, string> {
  const { searchParams } = new URL(request.url)
  return Object.fromEntries([...searchParams].filter(([name, value]) => name !== 'code' && value.trim() !== ''))
}

/** For a request that changes something: an option such as `?dryRun=true` must not be passed over. */
export const refuseQuery: MiddlewareHandler = ({ req }, next) => {
  const name = [...new URL(req.url).searchParams.keys()].find((key) => key !== 'code')
  if (name === undefined) return next()
  const detail = `This route takes no query parameter, so ${JSON.stringify(name.slice(0, 100))} is refused. Nothing was done.`
  throw new HttpProblem(400, 'invalid_request', detail)
}

/** A whole number in a path, a query or a header. */
export function wholeNumber(least: number): z.ZodType<number, string> {
  return z
    .string()
    .trim()
    .regex(/^\d{1,15}$/, 'must be a whole number.')
    .transform(Number)
    .pipe(z.number().min(least, `must be ${least} or more.`))
}
