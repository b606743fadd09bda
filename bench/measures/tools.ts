import { withApps, type App } from '../rig/apps'
import { interleaved, repeat, samplesOf } from '../rig/sampling'
import { toolRequest, type Stack } from '../rig/stack'
import { ratioRow, round, type Measure } from '../table'

const SAMPLES = samplesOf(25, 10)
/** More than a tool needs to prove quick. */
const WARM_UP = 5

/** From the click until the tool's result reaches the model, and whether a wake-up that was due at once was sent. */
async function approve(stack: Stack, app: App) {
  const chat = stack.chat()
  const [card] = await Promise.all([chat.next(({ attachments }) => attachments), app.say(chat, toolRequest('guarded'))])

  let queued = false
  stack.queue.onRequest = ({ method, url }) => (queued ||= method === 'POST' && !/visibilitytimeout=[1-9]/.test(url))
  const startedAt = performance.now()
  const ran = new Promise<number>((resolve) => (stack.onPrompt = () => resolve(performance.now() - startedAt)))
  const [ms] = await Promise.all([ran, chat.nextReply(), app.host.post('/api/messages', chat.approval(card))])
  return { ms, queued }
}

export const tools: Measure = (stack) =>
  withApps(
    stack,
    ['turnkeep'],
    async (app) => {
      stack.setLatency(10)
      const contenders = ['plain', 'read'].map((name) => app.say.bind(app, stack.chat(), toolRequest(name)))
      await interleaved(WARM_UP, contenders)
      const [plain, read] = await interleaved(SAMPLES, contenders)

      const clicks = (await repeat(WARM_UP + 5, () => approve(stack, app))).slice(WARM_UP)
      const queued = clicks.filter((click) => click.queued).length
      const slowest = Math.max(...clicks.map(({ ms }) => ms))
      return [
        ratioRow(
          'A turn with a quick tool that has no options, against a read',
          plain / read,
          1.1,
          `${round(plain, 0)} : ${round(read, 0)} ms`,
        ),
        {
          measure: 'Approvals of a quick tool that wait for the queue',
          ...{
            figure: `${queued} of ${clicks.length} (run within ${round(slowest, 0)} ms)`,
            target: 'none',
            met: queued === 0,
          },
        },
      ]
    },
    { TURN_LEASE_SECONDS: '3600' },
  )
