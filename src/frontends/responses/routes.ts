import { z } from 'zod'
import { describeError } from '../../errors'
import { owns } from '../../http/access/ownership'
import { access, type Caller } from '../../http/access/rules'
import type { App } from '../../http/app'
import { eventStream, type ServerEvent } from '../../http/event-stream'
import { wholeNumber } from '../../http/input'
import { HttpProblem, toProblem } from '../../http/problems'
import { route } from '../../http/route'
import { hasCode } from '../../record/errors'
import { responseAnswer, streamEvent } from './answers'
import { createRun } from './create'
import { invalid, responseNotFound, unsupported } from './errors'
import { parseResponseId, responseId } from './ids'
import { parseRequest, responsesRequest } from './request'
import { currentResponse, findRun, finishedResponse, type Run } from './run'
import { streamEvents } from './stream'

export { openAiErrors as errors } from './errors'

export const routes = [
  route({
    id: 'createResponse',
    summary: 'Ask the agent',
    method: 'post',
    path: '/v1/responses',
    access: access.user,
    headers: z.object({ 'Idempotency-Key': z.string().optional() }),
    body: responsesRequest,
    checkBody: parseRequest,
    answer: responseAnswer,
    otherAnswers: { 'text/event-stream': streamEvent },
    async handle({ caller, body, headers: { 'Idempotency-Key': idempotencyKey } }, app) {
      const { engine, agent, settings, threadStorage, log } = app
      if (idempotencyKey && idempotencyKey.length > 255) throw invalid('Idempotency-Key', 'may be 255 characters long.')

      const model = agent.model?.modelId ?? settings.modelName ?? 'turnkeep'
      const run = await createRun(body, { engine, storage: threadStorage, model, caller, idempotencyKey })
      if (body.stream) return stream(run, app)
      try {
        return await (body.background ? currentResponse(run) : finishedResponse(run))
      } catch (error) {
        const { status, code, message } = toProblem(error)
        if (idempotencyKey || status < 500 || hasCode(error, 'turn_not_started')) throw error
        // The input is stored. OpenAI's clients would send it again, and without a key that is a second turn.
        const where = hasCode(error, 'turn_still_running') ? '' : ` The request was accepted as ${responseId(run.ref)}.`
        log('error', 'response.interrupted', { threadId: run.ref.threadId, ...describeError(error) })
        throw new HttpProblem(status, code, message + where, { 'x-should-retry': 'false' })
      }
    },
  }),

  route({
    id: 'getResponse',
    summary: 'Get a response',
    method: 'get',
    path: '/v1/responses/{responseId}',
    access: access.user,
    query: z.strictObject({
      stream: z.stringbool().optional(),
      starting_after: wholeNumber(0).optional(),
      include_obfuscation: z.literal('false').optional(),
      'api-version': z.string().optional(),
    }),
    answer: responseAnswer,
    otherAnswers: { 'text/event-stream': streamEvent },
    async handle({ caller, params, query, audit }, app) {
      const run = await ownRun(caller, app, params.responseId)
      if (query.starting_after !== undefined && !(query.stream && run.request.background)) {
        throw unsupported('starting_after', 'Only the stream of a background response can be resumed.')
      }
      audit('response.read', { threadId: run.ref.threadId, responseId: responseId(run.ref) })
      return query.stream ? stream(run, app, query.starting_after) : currentResponse(run)
    },
  }),
]

/** Another person's response is answered like one that does not exist. */
async function ownRun(caller: Caller, { engine }: App, id: string): Promise<Run> {
  const ref = parseResponseId(id)
  const run = ref && (await owns(caller, engine, ref.threadId)) && (await findRun(engine, ref))
  if (!run) throw responseNotFound()
  return run
}

function stream(run: Run, { log }: App, startingAfter = -1): Response {
  return eventStream(log, async function* (signal): AsyncGenerator<ServerEvent> {
    let sequence = 0
    try {
      for await (const event of streamEvents(run, signal)) {
        if (sequence > startingAfter) yield { event: event.type, data: { ...event, sequence_number: sequence } }
        sequence++
      }
    } catch (error) {
      const { code, message } = toProblem(error)
      log('error', 'response.interrupted', { threadId: run.ref.threadId, ...describeError(error) })
      yield { event: 'error', data: { type: 'error', code, message, param: null, sequence_number: sequence } }
    }
  })
}
