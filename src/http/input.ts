import type { MiddlewareHandler } from 'hono'
import { z } from 'zod'
import { HttpProblem } from './problems'

export const megabyte = 1024 * 1024

/** Reads a body as JSON, whatever type it claims. Throws `body_too_large` (413) or `invalid_json` (400). */
export async function readJson(request: Request, limitBytes = megabyte, mayBeEmpty = false): Promise<unknown> {
  const bytes = await readBytes(request, limitBytes)
  return mayBeEmpty && bytes.length === 0 ? undefined : parseJson(bytes)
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

async function readBytes(request: Request, limitBytes: number): Promise<Buffer> {
  const tooLarge = (): HttpProblem => {
    const limit = limitBytes % megabyte === 0 ? `${limitBytes / megabyte} MB` : `${limitBytes} bytes`
    return new HttpProblem(413, 'body_too_large', `The request body is over the limit of ${limit}.`)
  }
  if (Number(request.headers.get('content-length')) > limitBytes) throw tooLarge()

  const chunks: Uint8Array[] = []
  let size = 0
  try {
    // Cancelling would close the connection before the caller has the refusal.
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      size += chunk.byteLength
      if (size > limitBytes) break
      chunks.push(chunk)
    }
  } catch {
    throw new HttpProblem(400, 'body_incomplete', 'The connection closed before the whole request body arrived.')
  }
  if (size > limitBytes) throw tooLarge()
  return Buffer.concat(chunks)
}

function parseJson(bytes: Buffer): unknown {
  if (bytes.length === 0) throw new HttpProblem(400, 'invalid_json', 'The request has no body. Send a JSON object.')
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes))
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
