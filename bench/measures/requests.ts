import { createInstance } from '../rig/instance'
import { repeat, samplesOf } from '../rig/sampling'
import { QUESTION, toolRequest, type Stack } from '../rig/stack'
import { round, type Measure, type Row } from '../table'

type Cost = Record<'writes' | 'reads' | 'messages', number>

const combine = (of: (field: keyof Cost) => number): Cost => ({
  writes: of('writes'),
  reads: of('reads'),
  messages: of('messages'),
})

/** Averages over so many turns of a new thread, after its first. Each but `plain` is what that thing adds. */
export async function countRequests(stack: Stack, turns: number) {
  const instance = createInstance(stack)
  async function average(text: string) {
    const chat = stack.chat()
    const first = await stack.count(() => instance.say(chat))
    const all = await stack.count(() => repeat(turns, () => instance.say(chat, text)))
    return { first, ...all }
  }
  const plain = await average(QUESTION)
  const quick = await average(toolRequest('quick'))
  const slow = await average(toolRequest('slow'))
  return {
    plain: combine((field) => plain[field] / turns),
    // The very first turn also made the container.
    first: quick.first,
    toolStep: combine((field) => (quick[field] - plain[field]) / turns),
    handOver: combine((field) => (slow[field] - quick[field]) / turns),
  }
}

const show = ({ writes, reads, messages = 0 }: Partial<Cost>) =>
  [writes, reads, messages].map((n) => round(n)).join(' / ')
const within = (cost: Cost, most: Partial<Cost>) => Object.entries(most).every(([field, n]) => cost[field] <= n + 1e-9)

export const requests: Measure = async (stack) => {
  const { plain, first, toolStep, handOver } = await countRequests(stack, samplesOf(99, 12))
  const writes = (measure: string, count: number, most: number): Row => ({
    ...{ table: 'targets', measure, figure: round(count) },
    ...{ target: `≤ ${most}`, met: Number(round(count)) <= most },
  })
  return [
    writes("Writes of a thread's first turn", first.writes, 7),
    writes('Writes of a plain turn', plain.writes, 3.33),
    { measure: 'A plain turn: writes / reads / queue messages', figure: show(plain) },
    { measure: "A thread's first turn", figure: show(first) },
    {
      measure: 'A tool step adds',
      figure: show(toolStep),
      target: '≤ 2.1 writes',
      met: within(toolStep, { writes: 2.1 }),
    },
    {
      measure: 'A hand-over to the worker adds',
      ...{ figure: show(handOver), target: '≤ 1 write, 1 message', met: within(handOver, { writes: 1, messages: 1 }) },
    },
  ]
}
