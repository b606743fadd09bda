import type { HttpRequest, HttpResponseInit } from '@azure/functions'
import { createServer, type Server } from '../../http/server'
import type { Site } from '../../http/site'
import { once } from '../../once'
import type { HttpFunction } from '../http-functions'
import type { Runtime } from '../runtime'
import { log } from '../telemetry/log'

interface HttpOptions {
  keyed: boolean
  runtime(): Promise<Runtime>
  site: Site
}

/** Loads a function's routes, and gives its handler, which translates between the platform's objects and the web's. */
export async function httpHandler(
  target: HttpFunction,
  { keyed, runtime, site }: HttpOptions,
): Promise<(request: HttpRequest) => Promise<HttpResponseInit>> {
  const options = { name: target.name, keyed, log }
  const serve: Server =
    'load' in target
      ? createServer(await target.load(), { ...options, app: once(async () => ({ ...(await runtime()), site })) })
      : createServer(await target.loadStatic(), { ...options, app: async () => site })

  return async ({ url, method, headers, body, params }) => {
    const request = new Request(url, { method, headers, body, duplex: 'half' } as RequestInit)
    // The address begins with a prefix that only host.json knows, so the path is put together from its parameters.
    const path = target.route.replace(/\{\*?(\w+)[^}]*\}/g, (_parameter, name: string) => params[name] ?? '')
    const answer = await serve(request, path.split('/').filter(Boolean))
    // Most answers are short texts, which are cheaper to pass on whole.
    const isWhole =
      answer.body &&
      /^application\/(problem\+)?json$/.test(answer.headers.get('content-type') ?? '') &&
      answer.headers.get('x-accel-buffering') !== 'no'
    const content = isWhole ? await answer.text() : (answer.body as HttpResponseInit['body'])
    return { status: answer.status, headers: answer.headers, body: content }
  }
}
