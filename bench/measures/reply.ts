import { withApps } from '../rig/apps'
import { interleaved, repeat } from '../rig/sampling'
import { ratioRow, round, type Measure } from '../table'

const SAMPLES = 60

export const reply: Measure = (stack) =>
  withApps(
    stack,
    ['turnkeep', 'sdkBot'],
    async (...apps) => {
      const contenders = apps.map((app) => app.say.bind(app, stack.chat(), undefined))
      await repeat(200 - SAMPLES / 2, () => Promise.all(contenders.map((say) => say())))
      stack.setLatency(10)
      const [ours, theirs] = await interleaved(SAMPLES, contenders)
      const detail = `${round(ours, 0)} : ${round(theirs, 0)} ms`
      return [ratioRow('Time to reply at turn 200, against the SDK bot', ours / theirs, 1.5, detail)]
    },
    // Wake-ups of earlier turns must not fall due during the other contender's sample.
    { TURN_LEASE_SECONDS: '3600' },
  )
