import { createInstance } from '../rig/instance'
import { repeat } from '../rig/sampling'
import { QUESTION, toolRequest } from '../rig/stack'
import { round, type Measure } from '../table'

const TURNS = 30

/** A provider caches the start of a prompt. Here each turn has a context of its own, and every fifth calls a tool. */
export const prefix: Measure = async (stack) => {
  let turn = 0
  const instance = createInstance(stack, ({ agent }) => ({
    agent: { ...agent, beforeTurn: () => ({ context: `Policy ${turn}` }) },
  }))
  const chat = stack.chat()
  const firstPrompts: string[][] = []
  stack.onPrompt = ({ messages }) => (firstPrompts[turn] ??= messages.map((message) => JSON.stringify(message)))
  await repeat(TURNS, (n) => ((turn = n), instance.say(chat, n % 5 === 4 ? toolRequest('quick') : QUESTION)))

  // A prompt is the instructions and the history, then its turn's context and message.
  const shares = firstPrompts.slice(1).map((prompt, n) => {
    const earlier = firstPrompts[n].slice(0, -2)
    const differs = earlier.findIndex((message, index) => message !== prompt[index])
    return differs < 0 ? 1 : differs / earlier.length
  })
  const least = Math.min(...shares)
  return [
    {
      measure: 'Earlier history that starts the next prompt unchanged',
      figure: `${round(least * 100, 0)}%`,
      target: '100%',
      met: least === 1,
    },
  ]
}
