import { EventSourceParserStream } from 'eventsource-parser/stream'
import { site } from '../account/site'
import { keyFor, replaceKey, type FunctionName } from './keys'

export class ApiError extends Error {
  override readonly name = 'ApiError'

  constructor(
    readonly code: string,
    message: string,
    readonly status?: number,
    /** What is wrong with each value of a form. */
    readonly fields?: Record<string, string>,
  ) {
    super(message)
  }
}

export interface RequestOptions {
  method?: 'POST' | 'PUT' | 'DELETE'
  query?: Record<string, string | number | undefined>
  /** A text is taken to be JSON already. */
  body?: object | string
  headers?: Record<string, string>
  signal?: AbortSignal
  seconds?: number
  /** Nobody asked for it, so a refusal opens no dialog. */
  unasked?: boolean
}

/** This script is served from `console/` below the API, whatever the app's route prefix. */
export const apiRoot = new URL('../', import.meta.url)

export const isMissing = (error: unknown): boolean =>
  error instanceof ApiError && (error.status === 404 || error.status === 410)

function functionOf(path: string): FunctionName {
  const [first] = path.split('/')
  if (first === 'v1') return 'responses'
  if (first === 'controls' || first === 'usage') return 'controls'
  return first === 'tasks' || first === 'requests' || first === 'users' ? first : 'threads'
}

async function credentials(key: string | undefined): Promise<Record<string, string>> {
  const { account } = site.value
  if (!account) return key ? { 'x-functions-key': key } : {}
  const token = await account.token()
  if (!token) throw new ApiError('sign_in_needed', 'Your sign-in has expired.', 401)
  return { authorization: `Bearer ${token}` }
}

/** The time limit covers `read` too. Without sign-in, a 401 asks for the key and tries again. */
async function call<T>(path: string, options: RequestOptions, read: (response: Response) => Promise<T>): Promise<T> {
  const { method, query = {}, body, signal, seconds = method ? 30 : 15 } = options
  const name = functionOf(path)
  const url = new URL(path, apiRoot)
  for (const [field, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(field, `${value}`)

  for (;;) {
    const key = keyFor(name)
    const headers = { ...options.headers, ...(await credentials(key)) }
    if (body !== undefined) headers['content-type'] = 'application/json'
    const late = new AbortController()
    const timer = setTimeout(() => late.abort(), seconds * 1000)
    let refused: ApiError
    try {
      const either = AbortSignal.any(signal ? [signal, late.signal] : [late.signal])
      const response = await fetch(url, {
        method,
        headers,
        body: typeof body === 'string' ? body : JSON.stringify(body),
        signal: either,
        cache: 'no-store',
      })
      if (response.ok) return await read(response)
      refused = await refusal(response)
    } catch {
      if (!late.signal.aborted) throw new ApiError('unreachable', 'The app did not answer. Check that it is running.')
      const doubt = method ? ' It may still take effect.' : ''
      throw new ApiError('timed_out', `The request timed out after ${seconds} seconds.${doubt}`)
    } finally {
      clearTimeout(timer)
    }
    if (refused.status !== 401) throw refused
    if (site.value.account) throw new ApiError('sign_in_needed', refused.message, 401)
    if (options.unasked || !(await replaceKey(name, key))) {
      throw new ApiError('key_needed', `This needs the key of "${name}".`, 401)
    }
  }
}

/** Gives a 2xx answer as soon as it begins, or throws an `ApiError`. */
export function request(path: string, options: RequestOptions = {}): Promise<Response> {
  return call(path, options, (response) => Promise.resolve(response))
}

export function getJson<T>(path: string, options: RequestOptions = {}): Promise<T> {
  return call(path, options, async (response) => (response.status === 204 ? undefined : await response.json()) as T)
}

/** Saves an answer as a file. A plain link could not carry the key. */
export async function download(fileName: string, path: string, options?: RequestOptions): Promise<void> {
  const href = URL.createObjectURL(await (await request(path, options)).blob())
  Object.assign(document.createElement('a'), { href, download: fileName }).click()
  setTimeout(() => URL.revokeObjectURL(href), 60_000)
}

/** The data of each server-sent event. A broken connection ends it like a closed one: callers know what was owed. */
export async function* eventsOf<T>({ body }: Response): AsyncGenerator<T> {
  if (!body) return
  const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader()
  try {
    for (;;) {
      const read = await reader.read().catch(() => undefined)
      if (!read || read.done) return
      yield JSON.parse(read.value.data) as T
    }
  } finally {
    reader.cancel().catch(() => undefined)
  }
}

async function refusal(response: Response): Promise<ApiError> {
  // A proxy or the platform may answer in a shape of its own.
  const body = (await response.json().catch(() => null)) as {
    code?: string
    detail?: string
    fields?: Record<string, string>
    error?: { code?: string; message?: string }
  } | null
  const message = body?.detail ?? body?.error?.message ?? `The app answered with status ${response.status}.`
  const code = body?.code ?? body?.error?.code ?? `http_${response.status}`
  return new ApiError(code, message, response.status, body?.fields)
}
