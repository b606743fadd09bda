// The app's half of `turnkeep doctor --url`: the checks that can be made only from inside.
import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import { describeError } from '../../../errors'
import { access } from '../../../http/access/rules'
import type { App } from '../../../http/app'
import { eventStream } from '../../../http/event-stream'
import { toProblem } from '../../../http/problems'
import { routeWith } from '../../../http/route'
import type { Site } from '../../../http/site'
import { checkConditions, checkTimer, checkTurn, checkWorker, type Verdict } from './checks'
import { finding, opening, PAUSE_MS, WAIT_SECONDS } from './finding'

export const routes = [
  routeWith<App & { site: Site }>()({
    id: 'runDoctor',
    summary: 'Try a turn, the queue worker, the timer and storage, and stream what is found',
    method: 'post',
    path: '/turnkeep-doctor',
    access: access.key,
    body: z.strictObject({ waitSeconds: z.number().min(1).max(WAIT_SECONDS.most) }),
    otherAnswers: { 'text/event-stream': z.union([opening, finding]).meta({ id: 'DoctorEvent' }) },
    handle({ body }, app) {
      const waitMs = body.waitSeconds * 1000
      const checks: Record<string, () => Promise<Verdict>> = {
        'Storage of threads': () => checkConditions(app.threadStorage, waitMs),
        'Storage of data': () => checkConditions(app.dataStorage, waitMs),
        Turn: () => checkTurn(app, waitMs),
        'Queue worker': () => checkWorker(app, waitMs),
        Timer: () => checkTimer(app, waitMs),
      }
      const failed = (error: unknown): Verdict => {
        app.log('error', 'doctor.failed', describeError(error))
        const fix =
          'Check the roles of the app\'s identity, which can take 30 minutes to work, and run "azd provision".'
        return { status: 'FAIL', detail: toProblem(error).message, fix }
      }
      return eventStream(app.log, async function* () {
        const findings = Object.entries(checks).map(async ([subject, check]) => ({
          subject,
          ...(await check().catch(failed)),
        }))
        yield { data: { functions: app.site.functions } }
        await sleep(PAUSE_MS)
        for (const found of findings) yield { data: await found }
        yield { word: '[DONE]' }
      })
    },
  }),
]
