import { EventSourceParserStream } from 'eventsource-parser/stream'
import { keyFor, replaceKey, type FunctionName } from './keys'

export class ApiError extends Error {
  override readonly name = 'ApiError'

  constructor(
    readonly code: string,
    message: string,
    readonly status?: number,
  ) {
    super(message)
  }
}

export interface RequestOptions {
  method?: 'POST' | 'DELETE'
  query?: Record<string, string | number | undefined>
  body?: unknown
  headers?: Record<string, string>
  signal?: AbortSignal
}

/** This script is served from `console/` below the API, whatever the app's route prefix. */
export const apiRoot = new URL('../', import.meta.url)

export const isMissing = (error: unknown): boolean =>
  error instanceof ApiError && (error.status === 404 || error.status === 410)

/** Gives a 2xx answer or throws an `ApiError`. A 401 asks for the key and tries again. */
export async function request(path: string, options: RequestOptions = {}): Promise<Response> {
  const { method, query = {}, body, headers, signal } = options
  const name: FunctionName = path.startsWith('v1/') ? 'responses' : 'threads'
  const url = new URL(path, apiRoot)
  for (const [field, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(field, `${value}`)

  for (;;) {
    const key = keyFor(name)
    const response = await fetch(url, {
      method,
      signal,
      body: JSON.stringify(body),
      headers: {
        ...headers,
        ...(body === undefined ? {} : { 'content-type': 'application/json' }),
        ...(key ? { 'x-functions-key': key } : {}),
      },
      cache: 'no-store',
    }).catch(() => {
      throw new ApiError('unreachable', 'The app did not answer. Check that it is running.')
    })
    if (response.ok) return response
    if (response.status !== 401) throw await refusal(response)
    if (!(await replaceKey(name, key))) throw new ApiError('key_needed', `This needs the key of "${name}".`, 401)
  }
}

export async function getJson<T>(path: string, options?: RequestOptions): Promise<T> {
  return (await (await request(path, options)).json()) as T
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
    error?: { code?: string; message?: string }
  } | null
  const message = body?.detail ?? body?.error?.message ?? `The app answered with status ${response.status}.`
  return new ApiError(body?.code ?? body?.error?.code ?? `http_${response.status}`, message, response.status)
}
