import type { HttpHandler, HttpResponseInit } from '@azure/functions'
import { ResponsesError } from '../frontends/responses/errors'
import { json, problem, toProblem, type HttpProblem } from './http'
import type { Route } from './routes'
import type { Runtime } from './runtime'
import { describeError, log, withInvocation } from './telemetry/log'

/** Loads a route's code on its first request, and turns whatever it throws into an answer. */
export function httpFunction(route: Route, runtime: () => Promise<Runtime>): HttpHandler {
  return (request, context) =>
    withInvocation(context, async () => {
      try {
        if ('loadStatic' in route) return await (await route.loadStatic()).handle(request)
        const ready = await runtime()
        return await (await route.load()).handle(request, ready, context)
      } catch (error) {
        const refusal = toProblem(error)
        const { status, code, detail, headers } = refusal
        if (status >= 500 && status !== 501) {
          log('error', 'request.failed', { function: route.name, status, code, ...describeError(error) })
        }
        return route.name === 'responses' ? openAiError(refusal, error) : problem(status, code, detail, headers)
      }
    })
}

function openAiError({ status, code, detail, headers }: HttpProblem, cause: unknown): HttpResponseInit {
  const type = status >= 500 ? 'server_error' : status === 429 ? 'rate_limit_error' : 'invalid_request_error'
  const param = (cause instanceof ResponsesError && cause.param) || null
  // OpenAI's clients repeat a 409, which there means a lock timeout.
  const final: Record<string, string> = status === 409 ? { 'x-should-retry': 'false' } : {}
  return json({ error: { message: detail, type, param, code } }, status, { ...final, ...headers })
}
