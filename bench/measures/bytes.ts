import { createInstance } from '../rig/instance'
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
  return [
    {
      ...{ table: 'targets', measure: 'Bytes written by a plain turn, at turn 200' },
      ...{ figure: kilobytes(early), target: '≤ 13 KB', met: early <= 13_000 },
    },
    {
      measure: `Bytes written by a plain turn, at turn ${lateTurn.toLocaleString('en')}`,
      figure: kilobytes(late),
      target: '≤ 16 KB',
      met: late <= 16_000,
    },
  ]
}
