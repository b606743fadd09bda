import { z } from 'zod'
import { MAX_REQUEST_BYTES } from '../../engine/door/content'
import { describeError, hasCode } from '../../errors'
import { owns } from '../../http/access/ownership'
import { access, type Caller } from '../../http/access/rules'
import type { UserApp } from '../../http/app'
import { eventStream, type ServerEvent } from '../../http/event-stream'
import { wholeNumber } from '../../http/input'
import { HttpProblem, problemFor } from '../../http/problems'
import { routeWith } from '../../http/route'
import { itemList, model, responseAnswer, streamEvent } from './answers'
import { createRun } from './create'
import { invalid, responseNotFound, ResponsesError, unsupported } from './errors'
import { parseResponseId, responseId } from './ids'
import { inputItemsPage, pageQuery } from './input-items'
import { parseRequest, responsesRequest } from './request'
import { findRun, responseOf, type Run } from './run'
import { streamEvents } from './stream'
import { modelName } from './turn-options'

export { openAiErrors as errors } from './errors'

const route = routeWith<UserApp>()

export const routes = [
  route({
    id: 'createResponse',
    summary: 'Ask the agent',
    method: 'post',
    path: '/v1/responses',
    access: access.user,
    headers: z.object({
      'Idempotency-Key': z.string().optional(),
      'X-Stainless-Retry-Count': z.string().optional().meta({
        description: "OpenAI's clients count their retries here. Without a key, a retry's effects need approval.",
      }),
      'Turnkeep-Branch': z
        .literal('never')
        .optional()
        .describe("Joins the thread's end, if it has moved on since the previous response."),
    }),
    body: responsesRequest,
    maxBodyBytes: MAX_REQUEST_BYTES,
    checkBody: parseRequest,
    answer: responseAnswer,
    otherAnswers: { 'text/event-stream': streamEvent },
    async handle({ caller, body, headers }, app) {
      const {
        'Idempotency-Key': idempotencyKey,
        'Turnkeep-Branch': branch,
        'X-Stainless-Retry-Count': retries,
      } = headers
      const { log } = app
      if (idempotencyKey && idempotencyKey.length > 255) throw invalid('Idempotency-Key', 'may be 255 characters long.')

      const run = await createRun(body, app, {
        caller,
        idempotencyKey,
        isRetry: Number(retries) > 0,
        neverBranches: branch === 'never',
      })
      if (body.stream) return stream(run, caller, app)
      try {
        return await responseOf(run, body.background ? run.turn : undefined)
      } catch (error) {
        const { status, code, message, fields } = problemFor(caller, error)
        if (idempotencyKey || status < 500 || hasCode(error, 'turn_not_started')) throw error
        // The input is stored. OpenAI's clients would send it again, and without a key that is a second turn.
        const where = hasCode(error, 'turn_still_running') ? '' : ` The request was accepted as ${responseId(run.ref)}.`
        log('error', 'response.interrupted', { threadId: run.ref.threadId, ...fields, ...describeError(error) })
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
      'include[]': z.string().optional().describe('Has no effect.'),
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
      return query.stream ? stream(run, caller, app, query.starting_after) : responseOf(run, run.turn)
    },
  }),

  route({
    id: 'cancelResponse',
    summary: 'Stop the turn of a response. One that has finished stays as it is',
    method: 'post',
    path: '/v1/responses/{responseId}/cancel',
    access: access.user,
    answer: responseAnswer,
    async handle({ caller, params }, app) {
      const { ref } = await ownRun(caller, app, params.responseId)
      await app.engine.cancel(ref.threadId, { input: ref.input })
      const run = await ownRun(caller, app, params.responseId)
      return responseOf(run, run.turn)
    },
  }),

  route({
    id: 'listInputItems',
    summary: "List the items of a response's own input",
    method: 'get',
    path: '/v1/responses/{responseId}/input_items',
    access: access.user,
    query: pageQuery,
    answer: itemList,
    async handle({ caller, params, query, audit }, app) {
      const run = await ownRun(caller, app, params.responseId)
      const given = await app.engine.readContent(run.ref.threadId, run.ref.input)
      if (!given) throw responseNotFound()
      audit('response.read', { threadId: run.ref.threadId, responseId: responseId(run.ref) })
      return inputItemsPage(run, given, query)
    },
  }),

  route({
    id: 'listModels',
    summary: "List the agent's one model",
    method: 'get',
    path: '/v1/models',
    access: access.user,
    answer: z.object({ object: z.literal('list'), data: z.array(model) }),
    handle: (_call, app) => ({ object: 'list' as const, data: [modelOf(app)] }),
  }),

  route({
    id: 'getModel',
    summary: "Get the agent's model",
    method: 'get',
    path: '/v1/models/{modelId}',
    access: access.user,
    answer: model,
    handle({ params }, app) {
      if (params.modelId === modelName(app)) return modelOf(app)
      throw new ResponsesError(
        'model_not_found',
        `The agent's one model is ${JSON.stringify(modelName(app))}.`,
        'model',
      )
    },
  }),
]

function modelOf(app: UserApp): z.infer<typeof model> {
  return { id: modelName(app), object: 'model', created: 0, owned_by: 'turnkeep' }
}

/** Another person's response is answered like one that does not exist. */
async function ownRun(caller: Caller, { engine }: UserApp, id: string): Promise<Run> {
  const ref = parseResponseId(id)
  const run = ref && (await owns(caller, engine, ref.threadId)) && (await findRun(engine, ref))
  if (!run) throw responseNotFound()
  return run
}

function stream(run: Run, caller: Caller, { log }: UserApp, startingAfter = -1): Response {
  return eventStream(log, async function* (signal): AsyncGenerator<ServerEvent> {
    let sequence = 0
    try {
      for await (const event of streamEvents(run, signal)) {
        if (sequence > startingAfter) yield { event: event.type, data: { ...event, sequence_number: sequence } }
        sequence++
      }
    } catch (error) {
      const { code, message, fields } = problemFor(caller, error)
      log('error', 'response.interrupted', { threadId: run.ref.threadId, ...fields, ...describeError(error) })
      yield { event: 'error', data: { type: 'error', code, message, param: null, sequence_number: sequence } }
    }
  })
}
