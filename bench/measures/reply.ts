import { withApps } from '../rig/apps'
import { interleaved, repeat, samplesOf } from '../rig/sampling'
import { round, timeRow, type Measure } from '../table'

const SAMPLES = samplesOf(40, 10)

export const reply: Measure = (stack) =>
  withApps(
    stack,
    ['turnkeep', 'sdkBot', 'streamingSdkBot'],
    async (...apps) => {
      const contenders = apps.map((app) => app.say.bind(app, stack.chat(), undefined))
      await repeat(200 - SAMPLES / 2, () => Promise.all(contenders.map((say) => say())))
      stack.setLatency(10)
      const before = await Promise.all(apps.map(({ processorMs }) => processorMs()))
      const [ours, theirs, streaming] = await interleaved(SAMPLES, contenders)
      const spent = await Promise.all(
        apps.map(async ({ processorMs }, n) => ((await processorMs()) - before[n]) / SAMPLES),
      )
      stack.modelMs = 300
      const [oursWhole, theirsWhole] = await interleaved(samplesOf(15, 3), contenders.slice(0, 2))
      const detail = (other: number) => `${round(ours, 0)} : ${round(other, 0)} ms`
      return [
        {
          table: 'targets',
          ...timeRow(
            'Time to the whole reply with a model that takes 300 ms, against the SDK bot',
            oursWhole,
            theirsWhole,
            1.05,
          ),
        },
        timeRow('Time to reply at turn 200 with an instant model, against the SDK bot', ours, theirs, 1.4),
        {
          measure: '– against the streaming SDK bot',
          figure: `${(ours / streaming).toFixed(2)}× (${detail(streaming)})`,
        },
        {
          measure: "The host's processor time a turn: ours, SDK bot, streaming",
          figure: `${spent.map((ms) => round(ms, 0)).join(', ')} ms`,
        },
      ]
    },
    // Wake-ups of earlier turns must not fall due during another contender's sample.
    { TURN_LEASE_SECONDS: '3600' },
  )
