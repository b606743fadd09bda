import type { IncomingMessage, ServerResponse } from 'node:http'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { HttpRequest, HttpResponse, type HttpRequestInit, type HttpResponseInit } from '@azure/functions'
import { HttpProblem, problemJson, toProblem } from '../../http/problems'
import { refusalOf } from './caller-check'
import type { Invoker } from './invoker'
import { asThePlatformPasses } from './platform-request'
import type { RegisteredFunction } from './registry'
import { matchRoute } from './route-match'
import { timerInput } from './timer-listener'

export interface HttpListenerOptions {
  functions: RegisteredFunction[]
  invoker: Invoker
  botIsAuthenticated: boolean
}

export async function serveRequest(
  incoming: IncomingMessage,
  outgoing: ServerResponse,
  options: HttpListenerOptions,
): Promise<void> {
  const chunks = incoming.iterator({ destroyOnReturn: false })
  try {
    await send(await answer(incoming, chunks, options), outgoing)
  } catch (error) {
    if (outgoing.headersSent || outgoing.destroyed) return void outgoing.destroy()
    await send(problemJson.write(toProblem(error)), outgoing)
  }
  // A caller that is still sending a refused body reads the refusal only once it has been let finish.
  await chunks.return?.()
  incoming.resume()
}

async function answer(
  incoming: IncomingMessage,
  chunks: AsyncIterable<Uint8Array>,
  { functions, invoker, botIsAuthenticated }: HttpListenerOptions,
): Promise<HttpResponseInit> {
  const refusal = refusalOf(incoming, botIsAuthenticated)
  if (refusal) throw new HttpProblem(403, 'foreign_caller', refusal)

  const { method = 'GET' } = incoming
  const url = URL.parse(`http://${incoming.headers.host}${incoming.url}`)
  if (!url) throw new HttpProblem(400, 'invalid_request', 'The address of the request cannot be read.')
  if (url.pathname === '/' && method === 'GET') return { status: 302, headers: { location: '/api/console' } }

  const fired = method === 'POST' && matchRoute('admin/functions/{name}', url.pathname)?.name?.toLowerCase()
  const timer = functions.find(({ name, trigger }) => trigger.type === 'timerTrigger' && name.toLowerCase() === fired)
  if (timer) return invoker.invoke(timer, timerInput).then(() => ({ status: 202 }))

  const matches = functions.flatMap((target) => {
    const { type, route = target.name, methods = ['GET', 'POST'] } = target.trigger
    const params = type === 'httpTrigger' && matchRoute(`api/${route}`, url.pathname)
    return params ? [{ target, methods, params }] : []
  })
  const match = matches.find(({ methods }) => methods.includes(method))
  if (!match) {
    const allow = matches.flatMap(({ methods }) => methods).join(', ')
    throw allow
      ? new HttpProblem(405, 'method_not_allowed', `This route takes ${allow}.`, { allow })
      : new HttpProblem(404, 'route_not_found', 'No function has this route.')
  }

  const { headers, body } = await asThePlatformPasses(incoming, url, chunks)
  const nativeRequest = new Request(url, { method, headers, body, duplex: 'half' } as unknown as RequestInit)
  // This is how the library itself builds a streamed request; its public constructor takes only whole bodies.
  const request = new HttpRequest({ nativeRequest, params: match.params } as HttpRequestInit)
  return ((await invoker.invoke(match.target, request)) as HttpResponseInit | undefined) ?? { status: 204 }
}

async function send(result: HttpResponseInit | HttpResponse | Response, outgoing: ServerResponse): Promise<void> {
  const init = result as HttpResponseInit
  // Most answers are short texts, which need no stream.
  if (typeof init.body === 'string') {
    outgoing.statusCode = init.status ?? 200
    outgoing.setHeaders(new Headers(init.headers as HeadersInit))
    return void outgoing.end(init.body)
  }
  const response = 'bodyUsed' in result ? result : new HttpResponse(result)
  outgoing.writeHead(response.status, Object.fromEntries(response.headers))
  if (response.body) await pipeline(Readable.fromWeb(response.body as HttpResponse['body'] & object), outgoing)
  else outgoing.end()
}
