import { withApps, type App } from '../rig/apps'
import { queueDrained } from '../rig/instance'
import { interleaved, repeat, samplesOf } from '../rig/sampling'
import { round, type Measure } from '../table'

const CONVERSATIONS = 16
const TURNS = samplesOf(20, 4)

export const throughput: Measure = (stack) => {
  async function turnsPerSecond(app: App) {
    const chats = Array.from({ length: CONVERSATIONS }, stack.chat)
    const startedAt = performance.now()
    await Promise.all(chats.map((chat) => repeat(TURNS, () => app.say(chat))))
    const seconds = (performance.now() - startedAt) / 1000
    // What is left of Turnkeep's wake-ups must not slow the other contender.
    await queueDrained(stack)
    return (CONVERSATIONS * TURNS) / seconds
  }
  return withApps(
    stack,
    ['turnkeep', 'sdkBot', 'streamingSdkBot'],
    async (...apps) => {
      const contenders = apps.map((app) => () => turnsPerSecond(app))
      // A round with no delays warms all up.
      await interleaved(1, contenders)
      stack.setLatency(10)
      stack.modelMs = 300
      const [ours, theirs, streaming] = await interleaved(samplesOf(2, 1), contenders)
      const against = (other: number) => `${(ours / other).toFixed(2)}× (${round(ours, 1)} : ${round(other, 1)})`
      return [
        {
          measure: 'Turns a second, against the SDK bot',
          figure: against(theirs),
          target: '≥ 1×',
          met: ours / theirs >= 1,
        },
        { measure: '– against the streaming SDK bot', figure: against(streaming) },
      ]
    },
    // So that wake-ups fall due within the round, and their cost is part of it.
    { TURN_LEASE_SECONDS: '3' },
  )
}
