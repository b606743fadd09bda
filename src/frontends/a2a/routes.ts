// A2A over JSON-RPC. The SDK reads and writes both versions of the protocol, and handler.ts has the methods.
import { isV1JsonRpcMethod } from '@a2a-js/sdk/compat/v0_3'
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server'
import {
  A2AError,
  RequestMalformedError,
  TaskNotFoundError,
  toJsonRpcError,
  UnsupportedOperationError,
  VersionNotSupportedError,
} from '@a2a-js/sdk/errors'
import { JsonRpcTransportHandler, ServerCallContext } from '@a2a-js/sdk/server'
import { z } from 'zod'
import { MAX_REQUEST_BYTES } from '../../engine/door/content'
import { describeError, hasCode, messageOf } from '../../errors'
import { delegator, delegatorOf } from '../../http/access/delegators'
import type { App } from '../../http/app'
import { eventStream } from '../../http/event-stream'
import { json } from '../../http/json'
import { rpcErrors, rpcMessage } from '../../http/json-rpc'
import { toProblem } from '../../http/problems'
import { routeWith } from '../../http/route'
import type { Site } from '../../http/site'
import { cardOf, versionAskedFor, VERSIONS } from './card'
import { Handler } from './handler'
import { sendParams } from './messages'

export const errors = rpcErrors

const SENDS = ['SendMessage', 'SendStreamingMessage', 'message/send', 'message/stream']

const rpcRequest = rpcMessage.safeExtend({
  id: z.union([z.string(), z.int()]).nullish(),
  method: z.string(),
  params: z.unknown().optional(),
})

/** The protocol's own error for what is the caller's doing. Anything else is a fault of the app. */
function protocolError(error: unknown): Error | undefined {
  if (error instanceof A2AError) return error
  const { status, code, message } = toProblem(error)
  if (code === 'task_not_found' || code === 'thread_erased') return new TaskNotFoundError(message)
  if (hasCode(error, 'task_ended')) return new UnsupportedOperationError(messageOf(error))
  return status === 400 || status === 413 || code === 'idempotency_key_reused'
    ? new RequestMalformedError(message)
    : undefined
}

export const routes = [
  routeWith<App & { site: Site }>()({
    id: 'callA2a',
    summary: 'Call a method of A2A 1.0 or 0.3',
    method: 'post',
    path: '/a2a',
    access: delegator,
    body: rpcRequest,
    maxBodyBytes: MAX_REQUEST_BYTES,
    answer: rpcMessage,
    otherAnswers: { 'text/event-stream': z.string() },
    async handle({ request, caller, body, audit }, app) {
      // Without the header the protocol assumes 0.3, which has none of 1.0's names for methods.
      const version = versionAskedFor(request) ?? (isV1JsonRpcMethod(body.method) ? '1.0' : '0.3')
      const isLegacy = version === '0.3'
      const failure = (error: unknown): object => ({
        ...{ jsonrpc: '2.0', id: body.id ?? null },
        error: isLegacy ? LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError(error) : toJsonRpcError(error),
      })
      if (!VERSIONS.some((served) => served === version))
        return json(failure(new VersionNotSupportedError(`This agent speaks A2A ${VERSIONS.join(' and ')}.`)))
      const sent = SENDS.includes(body.method) ? sendParams.safeParse(body.params) : undefined
      const [issue] = sent?.error?.issues ?? []
      if (issue)
        return json(failure(new RequestMalformedError(`${['params', ...issue.path].join('.')}: ${issue.message}`)))
      if (sent) body.params = sent.data

      const faults: unknown[] = []
      const refusal = (error: unknown): Error => {
        const refused = protocolError(error)
        if (!refused) faults.push(error)
        return refused ?? new Error('The request broke off. Send it again, or get the task.')
      }
      const gone = new AbortController()
      const tasks = await app.engine.delegation(delegatorOf(caller))
      const card = cardOf(request, app.agent, app.site)
      const handler = new Handler({ tasks, app, card, signal: gone.signal, refusal, audit })
      const transport = isLegacy ? new LegacyJsonRpcTransportHandler(handler) : new JsonRpcTransportHandler(handler)
      const answer: object = await transport.handle(body, new ServerCallContext({ requestedVersion: version }))
      const events = Symbol.asyncIterator in answer ? (answer as AsyncGenerator<object, void>) : undefined
      // A stream that is refused never begins, so the caller gets a plain error.
      const first = await events?.next().catch((error: unknown) => ({ refused: failure(error) }))
      // A fault gets its HTTP status, and is logged, as on any route.
      if (faults.length > 0) throw faults[0]
      if (!events || !first) return json(answer)
      if ('refused' in first) return json(first.refused)

      return eventStream(app.log, async function* (signal) {
        signal.addEventListener('abort', () => gone.abort())
        yield { data: first.value }
        try {
          for await (const data of events) yield { data }
        } catch (error) {
          if (faults.length > 0) app.log('error', 'stream.failed', describeError(faults[0]))
          yield { event: 'error', data: failure(error) }
        }
      })
    },
  }),
]
