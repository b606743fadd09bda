// A model whose moves stand in the user's message, so that a test reads from top to bottom.
import type { ModelScript } from './model-server'

export const call = (name: string, input: object = {}) => ({ name, input })

/** A message on which the model makes these answers in a row. Each is a call, or a list of calls. */
export const plan = (...answers) => `plan ${JSON.stringify(answers)}`

/** `onNews` gives the plan for a turn that reports an earlier call. Otherwise the model repeats the last result. */
export const planningScript =
  (onNews = (_news: string) => ''): ModelScript =>
  ({ messages, userText, last }) => {
    const text = userText.startsWith('[Turnkeep] Your earlier call') ? onNews(userText) : userText
    const answers = JSON.parse(/^(?:\w+: )?plan (.*)$/ms.exec(text)?.[1] ?? '[]')
    const made = messages.slice(messages.findLastIndex(({ role }) => role === 'user')).filter((one) => one.tool_calls)
    const next = answers[made.length]
    return next ? { toolCalls: [next].flat() } : `Result: ${last.text}`
  }
