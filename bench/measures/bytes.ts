import { withApps } from '../rig/apps'
import { createInstance } from '../rig/instance'
import { langGraphTurn } from '../rig/langgraph'
import { addChats } from '../rig/past-chats'
import { repeat, samplesOf } from '../rig/sampling'
import type { Stack } from '../rig/stack'
import { kilobytes, type Measure } from '../table'

/** Bytes written a turn, averaged over the turns around this one, since only some turns seal a segment. */
export async function bytesAround(stack: Stack, turn: number, samples: number) {
  const [chat] = await addChats(stack, { turns: turn - samples / 2 })
  const instance = createInstance(stack)
  return (await stack.count(() => repeat(samples, () => instance.say(chat)))).bytes / samples
}

export const bytes: Measure = async (stack) => {
  const samples = samplesOf(60, 12)
  const lateTurn = samplesOf(2000, 400)
  const [early, late] = [await bytesAround(stack, 200, samples), await bytesAround(stack, lateTurn, samples)]
  const sdkBot = await withApps(stack, ['sdkBot'], async (bot) => {
    const chat = stack.chat()
    await repeat(199, () => bot.say(chat))
    return stack.count(() => bot.say(chat))
  })
  return [
    { measure: 'Bytes written a turn, at turn 200', figure: kilobytes(early), target: '≤ 14 KB', met: early <= 14_000 },
    { measure: '– SDK bot', figure: kilobytes(sdkBot.bytes) },
    { measure: '– LangGraph', figure: kilobytes((await langGraphTurn(200)).bytes) },
    {
      measure: `Bytes written a turn, at turn ${lateTurn.toLocaleString('en')}`,
      figure: kilobytes(late),
      target: '≤ 16 KB',
      met: late <= 16_000,
    },
  ]
}
