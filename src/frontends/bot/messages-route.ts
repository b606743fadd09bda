import { z } from 'zod'
import type { Log } from '../../engine/ports'
import type { Access, Caller } from '../../http/access/rules'
import type { App } from '../../http/app'
import { channelDeadline } from '../../http/deadline'
import { json } from '../../http/json'
import { problemJson, toChannelProblem, type ErrorFormat } from '../../http/problems'
import { routeWith } from '../../http/route'
import type { Vouched } from './access/channel-token'
import { ActivityRefusal, activitySchema } from './activity'
import type { BotChannel } from './channel'
import { inboundOf, type Acknowledgement, type Inbound } from './incoming/inbound'

export interface BotApp extends App {
  channel: BotChannel
  /** Decides what an activity leads to: this front end's own dispatch, or a hosted bot's. */
  dispatch(inbound: Inbound): Promise<Acknowledgement>
}

const botService: Access<Caller & { vouched?: Vouched }, BotApp> = {
  name: 'botService',
  admit: ({ request }, { channel, log }) =>
    loggingRefusal(log, async () => ({
      actor: 'botService',
      vouched: await channel.admission.verify(request.headers.get('authorization')),
    })),
}

export const errors: ErrorFormat = { ...problemJson, toProblem: toChannelProblem }

export const routes = [
  routeWith<BotApp>()({
    id: 'receiveActivity',
    summary: 'Take an activity from Bot Service',
    method: 'post',
    path: '/messages',
    access: botService,
    middleware: [channelDeadline],
    body: activitySchema,
    answer: z.looseObject({}).describe("Empty, but for an invoke's result or the replies that were expected."),
    handle: ({ caller, body: activity, deadline }, { engine, channel, dispatch, log }) =>
      loggingRefusal(log, async () => {
        const admitted = channel.admission.admit(caller.vouched, activity)
        const { status, body } = await dispatch(inboundOf(admitted, { engine, channel, deadline }))
        return body === undefined ? new Response(null, { status }) : json(body, status)
      }),
  }),
]

/** Bot Service shows a refusal to nobody. */
function loggingRefusal<T>(log: Log, run: () => Promise<T>): Promise<T> {
  return run().catch((error: unknown) => {
    if (error instanceof ActivityRefusal && error.status < 500) {
      log('warn', 'activity.refused', { status: error.status, code: error.code })
    }
    throw error
  })
}
