import type { HttpRequest, HttpResponseInit } from '@azure/functions'
import { activitySchema } from '../frontends/bot/activity'
import { dispatch } from '../frontends/bot/incoming/dispatch'
import { inboundOf } from '../frontends/bot/incoming/inbound'
import { ActivityRefusal } from '../frontends/bot/refusal'
import { HttpProblem, json, readJson } from './http'
import { inTime } from './in-time'
import type { Runtime } from './runtime'

/** `POST /api/messages`: Bot Service's way in. */
export async function handle(request: HttpRequest, runtime: Runtime): Promise<HttpResponseInit> {
  const { agent, engine, channel, log } = runtime
  const startedAt = Date.now()
  const refuse = (error: unknown): never => {
    if (!(error instanceof ActivityRefusal)) throw error
    const { status, code, message } = error
    // Bot Service shows a refusal to nobody.
    if (status < 500) log('warn', 'activity.refused', { status, code })
    throw new HttpProblem(status, code, message, status === 401 ? { 'www-authenticate': 'Bearer' } : {})
  }

  const read = (): ReturnType<typeof activitySchema.parseAsync> => readJson(request, activitySchema)
  const admitted = await channel.gate.admit(request.headers.get('authorization'), read).catch(refuse)
  const { status, body } = await inTime(startedAt, log, (deadline) =>
    dispatch(inboundOf(admitted, { engine, channel, deadline }), agent).catch(refuse),
  )
  return body === undefined ? { status } : json(body, status)
}
