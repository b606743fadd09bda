// What people say to the contenders, and what the model stub makes of it.
import type { ModelAnswer, ModelRequest } from '../../test/support/model-server'

const prose = (sentence: string) => `${sentence.repeat(8).slice(0, 399)}.`
export const QUESTION = prose('The printer on the third floor has stopped again, and the report is due. ')
export const ANSWER = prose('Please switch it off, wait for half a minute, and then try the job again. ')

/** A failed turn is quick and cheap, and must not count. */
export const isAnswer = (text: unknown) => String(text).includes(ANSWER.slice(0, 390))

let texts = 0
/** A text that repeats is stored once, which a real conversation would not gain from. */
export const unique = (text: string) =>
  text.length < 400 ? text : `${text.slice(0, -10)} ${String(++texts).padStart(9, '0')}`

/** A message that makes the model call a tool so many times, one call a step, before it answers. */
export const toolRequest = (name: string, steps = 1) => `${name} ${steps} ${QUESTION}`.slice(0, 400)

/** The same, with all the calls in one step. */
export const parallelRequest = (name: string, calls: number) => toolRequest(name, calls).replace(/ /, ' x')

/** A message whose answer has so many times the usual length. */
export const longAnswerRequest = (times: number) => toolRequest('write', times)

export function answerTo({ messages }: ModelRequest): ModelAnswer {
  // The agent may add notes of its own after the person's message.
  const asked = messages.findLastIndex(({ role, content }) => role === 'user' && !/^\[Turnkeep\]/.test(`${content}`))
  const { content } = messages[asked] ?? {}
  const text = typeof content === 'string' ? content : (content?.[0].text ?? '')
  const [, name, atOnce, count = 0] = /^(\w+) (x?)(\d+) /.exec(text) ?? []
  if (name === 'write') return { text: unique(`${ANSWER} `.repeat(Number(count)).trim()) }

  const made = messages.slice(asked).filter(({ role }) => role === 'tool').length
  if (made >= Number(count)) return { text: unique(ANSWER) }
  const toolCalls = Array.from({ length: atOnce ? Number(count) : 1 }, (_, n) => {
    // As with a real model, no two calls share an id. LangGraph would skip the second.
    const id = `${text.slice(-9)}_${made + n}`
    const query = `order ${id}`
    return { name, input: name === 'helper' ? { task: query } : { query }, id: `call_${id}` }
  })
  return { toolCalls }
}
