import type { Context, MiddlewareHandler } from 'hono'
import { Hono } from 'hono/tiny'
import type { Log } from '../engine/ports'
import { describeError } from '../errors'
import type { Arrival, Caller } from './access/rules'
import type { Timed } from './deadline'
import { checkInput, letGoOfBody, queryOf, readJson } from './input'
import { json } from './json'
import { explainLostHeaders, refuseHeadersParameter } from './lost-headers'
import { HttpProblem, problemFor, problemJson } from './problems'
import type { Route, RouteGroup } from './route'

interface ServerOptions<Parts> {
  /** The function's. */
  name: string
  /** Whether the platform lets only the holder of its key reach the function. */
  keyed: boolean
  app(): Promise<Parts>
  log: Log
}

/** `segments` are those of the path below the route prefix, as the platform decoded them. */
export type Server = (request: Request, segments: string[]) => Promise<Response>

/** One request. Its caller is nobody until they have been let in. */
type Visit = { segments: string[]; caller: Caller }

type Env<Parts> = Timed & { Bindings: Visit & { app: Parts } }

/** Serves one function's routes, and turns whatever they throw into an answer. */
export function createServer<Parts>(
  { routes, errors = problemJson }: RouteGroup<Parts>,
  options: ServerOptions<Parts>,
): Server {
  const { name, keyed, log } = options
  // As on the platform, the case of a path's fixed words does not matter.
  const hono = new Hono<Env<Parts>>({ getPath: (_request, how) => routingPath(how?.env?.segments ?? []) })

  for (const route of routes) {
    const admit: MiddlewareHandler<Env<Parts>> = async (context, next) => {
      const arrival: Arrival = { request: context.req.raw, keyOf: keyed ? name : undefined }
      context.set('log', log)
      const { env } = context
      env.caller = await route.access.admit(arrival, env.app)
      if (route.access.narrow) env.app = { ...env.app, ...route.access.narrow(env.caller, env.app) }
      await next()
    }
    const path = route.path.replace(/\{(\w+)\}/g, ':$1')
    for (const step of [admit, ...(route.middleware ?? [])]) hono.on(route.method, path, step as MiddlewareHandler)
    hono.on(route.method, path, (context) => handle(route, context))
  }
  hono.notFound(({ req }) => {
    const methods = new Set(routes.map(({ method }) => method.toUpperCase()))
    const allow = [...methods].filter((method) => hono.router.match(method, req.path)[0].length > 0).join(', ')
    if (allow) throw new HttpProblem(405, 'method_not_allowed', `This route takes ${allow}.`, { allow })
    throw new HttpProblem(404, 'route_not_found', 'This function has no such route.')
  })
  // Errors pass up through the middleware, to be answered below with those that Hono never sees.
  hono.onError((error) => {
    throw error
  })

  return async (request, segments) => {
    const visit: Visit = { segments, caller: { actor: 'anonymous' } }
    try {
      refuseHeadersParameter(request)
      return await hono.fetch(request, Object.assign(visit, { app: await options.app() }))
    } catch (error) {
      const problem = problemFor(visit.caller, error, explainLostHeaders(request, errors.toProblem(error)))
      const { status, code } = problem
      const { reference } = problem.fields as { reference?: string }
      if (reference || (status >= 500 && status !== 501)) {
        log('error', 'request.failed', { function: name, status, code, reference, ...describeError(error) })
      }
      return errors.write(problem, error)
    } finally {
      letGoOfBody(request)
    }
  }
}

const routingPath = (segments: string[]): string =>
  `/${segments.map((segment) => encodeURIComponent(segment.toWellFormed().toLowerCase())).join('/')}`

async function handle<Parts>(route: Route<Parts>, context: Context<Env<Parts>>): Promise<Response> {
  const request = context.req.raw
  const { caller } = context.env
  const { log, deadline = Infinity } = context.var
  const params = paramsOf(route.path, context.env.segments)
  const call = {
    request,
    caller,
    deadline,
    params: { ...params, ...(route.params && checkInput(route.params, params)) },
    query: route.query ? checkInput(route.query, queryOf(request)) : {},
    headers: route.headers ? checkInput(route.headers, headersOf(request, Object.keys(route.headers.shape))) : {},
    body: await bodyOf(request, route),
    audit: (action: string, fields = {}) => log('info', 'audit', { action, actor: caller.actor, ...fields }),
  }
  const answer = await route.handle(call, context.env.app)
  if (answer instanceof Response) return answer
  return answer === undefined ? new Response(null, { status: route.status }) : json(answer, route.status)
}

/** Hono matched the path in lower case, and an id keeps its own. */
function paramsOf(path: string, segments: string[]): Record<string, string | undefined> {
  const words = path.split('/').slice(1)
  return Object.fromEntries(
    words.flatMap((word, at) => (word.startsWith('{') ? [[word.slice(1, -1), segments[at]?.trim()]] : [])),
  )
}

const headersOf = ({ headers }: Request, names: string[]): object =>
  Object.fromEntries(names.map((name) => [name, headers.get(name)?.trim() || undefined]))

async function bodyOf<Parts>(request: Request, route: Route<Parts>): Promise<unknown> {
  const { body, maxBodyBytes, largeNumbers, checkBody } = route
  if (!body) return undefined
  const sent = await readJson(request, { maxBodyBytes, largeNumbers, mayBeEmpty: body.type === 'optional' })
  return checkBody ? checkBody(sent) : checkInput(body, sent)
}
