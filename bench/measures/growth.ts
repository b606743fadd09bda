import { withApps } from '../rig/apps'
import { repeat, samplesOf } from '../rig/sampling'
import { kilobytes, type Measure } from '../table'

const TURNS = samplesOf(200, 20)
/** Only every third of Turnkeep's turns seals a segment. */
const SAMPLES = 6

/** What each contender sends to its storage late in a conversation. */
export const growth: Measure = (stack, contender) =>
  withApps(stack, [contender], async (app) => {
    const chat = stack.chat()
    await repeat(TURNS - SAMPLES / 2, () => app.say(chat))
    const { bytes } = await stack.count(() => repeat(SAMPLES, () => app.say(chat)))
    return [
      { measure: `Bytes that a plain turn sends to storage, at turn ${TURNS}`, figure: kilobytes(bytes / SAMPLES) },
    ]
  })
