// Round trips in series before the reply, for any contender: how much later it comes when storage is slower.
import { withApps, type App } from '../rig/apps'
import { repeat, samplesOf } from '../rig/sampling'
import { QUESTION, toolRequest, type Stack } from '../rig/stack'
import { round, type Measure, type Row } from '../table'

const DELAY_MS = 100
const MODEL_MS = 300
const SAMPLES = samplesOf(3, 2)

/** Whatever else the machine does only adds time, so the least sample is the truest. */
async function leastMs(stack: Stack, delayMs: number, { text, on, after }: { text: string; on: App; after: App }) {
  const chat = stack.chat()
  await on.say(chat)
  const samples = await repeat(SAMPLES, async () => {
    await after.say(chat)
    stack.modelMs = MODEL_MS
    stack.setLatency(delayMs)
    const ms = await on.say(chat, text)
    stack.modelMs = 0
    stack.setLatency(0)
    return ms
  })
  return Math.min(...samples)
}

export const peers: Measure = (stack, contender) =>
  withApps(
    stack,
    [contender, contender],
    async (on, other) => {
      const warm = stack.chat()
      await repeat(samplesOf(10, 2), async () => {
        for (const app of [on, other]) await app.say(warm, toolRequest('quick'))
      })

      const turns = [
        { measure: 'Plain', text: QUESTION, most: 2 },
        { measure: 'Plain, after another instance ran the last', text: QUESTION, most: 3, after: other },
        { measure: 'Three tools with effects, one after another', text: toolRequest('quick', 3), most: 5 },
        { measure: 'Three `readOnly` tools, one after another', text: toolRequest('read', 3), most: 2 },
      ]
      const rows: Row[] = []
      // The longest go first, and so meet most of the noise of the other contenders' start.
      for (const { measure, text, most, after = on } of turns.toReversed()) {
        const turn = { text, on, after }
        const trips = ((await leastMs(stack, DELAY_MS, turn)) - (await leastMs(stack, 0, turn))) / DELAY_MS
        const goal = contender === 'turnkeep' && { target: `≤ ${most}`, met: Math.round(trips) <= most }
        rows.unshift({ measure, figure: round(trips, 0), ...goal })
        console.error(`${contender} on ${stack.provider}, unrounded: ${measure}: ${round(trips)}`)
      }
      const ownMs = (await leastMs(stack, 0, { text: QUESTION, on, after: on })) - MODEL_MS
      return [...rows, { measure: "A plain turn's own time, with no delay added", figure: `${round(ownMs, 0)} ms` }]
    },
    { TURN_LEASE_SECONDS: '3600' },
  )
