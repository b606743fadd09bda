import type { HttpRequest, HttpResponseInit } from '@azure/functions'
import { z } from 'zod'
import { createRun } from '../frontends/responses/create'
import { invalid, responseNotFound, unsupported } from '../frontends/responses/errors'
import { parseResponseId, responseId } from '../frontends/responses/ids'
import { parseRequest } from '../frontends/responses/request'
import { currentResponse, findRun, finishedResponse, type Run } from '../frontends/responses/run'
import { streamEvents } from '../frontends/responses/stream'
import { eventStream, type ServerEvent } from '../http/event-stream'
import { hasCode } from '../record/errors'
import { HttpProblem, json, readJson, toProblem } from './http'
import type { Runtime } from './runtime'
import { matchSubRoute, readQuery, wholeNumber } from './sub-routes'
import { describeError } from './telemetry/log'

export const retrieveQuery = z.strictObject({
  stream: z.stringbool().optional(),
  starting_after: wholeNumber(0).optional(),
  include_obfuscation: z.literal('false').optional(),
  'api-version': z.string().optional(),
})

export function handle(request: HttpRequest, runtime: Runtime): Promise<HttpResponseInit> {
  const { target, args } = matchSubRoute(request, { 'POST responses': create, 'GET responses/*': retrieve })
  return target(request, runtime, args[0] ?? '')
}

async function create(request: HttpRequest, runtime: Runtime): Promise<HttpResponseInit> {
  const { engine, agent, settings, threadStorage } = runtime
  const body = parseRequest(await readJson(request, z.unknown()))
  const idempotencyKey = request.headers.get('idempotency-key')?.trim() || undefined
  if (idempotencyKey && idempotencyKey.length > 255) throw invalid('Idempotency-Key', 'may be 255 characters long.')

  const model = agent.model?.modelId ?? settings.modelName ?? 'turnkeep'
  const run = await createRun(body, { engine, storage: threadStorage, model, idempotencyKey })
  if (body.stream) return stream(run, runtime)
  try {
    return json(await (body.background ? currentResponse(run) : finishedResponse(run)))
  } catch (error) {
    const { status, code, detail } = toProblem(error)
    if (idempotencyKey || status < 500 || hasCode(error, 'turn_not_started')) throw error
    // The input is stored. OpenAI's clients would send it again, and without a key that is a second turn.
    const where = hasCode(error, 'turn_still_running') ? '' : ` The request was accepted as ${responseId(run.ref)}.`
    runtime.log('error', 'response.interrupted', { threadId: run.ref.threadId, ...describeError(error) })
    throw new HttpProblem(status, code, detail + where, { 'x-should-retry': 'false' })
  }
}

async function retrieve(request: HttpRequest, runtime: Runtime, id: string): Promise<HttpResponseInit> {
  const query = readQuery(request, retrieveQuery)
  const ref = parseResponseId(id.trim())
  const run = ref && (await findRun(runtime.engine, ref))
  if (!run) throw responseNotFound()
  if (query.starting_after !== undefined && !(query.stream && run.request.background)) {
    throw unsupported('starting_after', 'Only the stream of a background response can be resumed.')
  }
  runtime.log('info', 'audit', { action: 'response.read', threadId: run.ref.threadId, responseId: responseId(run.ref) })
  return query.stream ? stream(run, runtime, query.starting_after) : json(await currentResponse(run))
}

function stream(run: Run, { log }: Runtime, startingAfter = -1): HttpResponseInit {
  return eventStream(async function* (signal): AsyncGenerator<ServerEvent> {
    let sequence = 0
    try {
      for await (const event of streamEvents(run, signal)) {
        if (sequence > startingAfter) yield { event: event.type, data: { ...event, sequence_number: sequence } }
        sequence++
      }
    } catch (error) {
      const { code, detail } = toProblem(error)
      log('error', 'response.interrupted', { threadId: run.ref.threadId, ...describeError(error) })
      yield { event: 'error', data: { type: 'error', code, message: detail, param: null, sequence_number: sequence } }
    }
  })
}
