// What `beforeReply` leaves of an answer's words, and the message that is stored for them.
import type { ModelMessage } from 'ai'
import { answerIn } from '../../agent/model/answer-text'
import { plainest } from '../../agent/model/fit-prompt'
import { partsOf, textOf } from '../../agent/model/parts'
import { hasReadableReasoning, withWords } from '../../agent/model/sealed'
import { activeTurn } from '../../protocol/draft'
import type { Reply, StoredMessage } from '../../record/head'
import { packMessage } from '../../record/state/codec'
import { checkWords } from '../hooks/before-reply'
import { joined } from '../replies/given-replies'
import type { Run } from '../run/run'
import type { Answer } from './outcome'

export interface Words {
  /** Without `beforeReply`, this is the answer's text. */
  replies: Reply[]
  text: string
  /** The turn has an `output`, so the text is its JSON, and may no longer be what the answer's message says. */
  isJson: boolean
  message?: StoredMessage
  /** Set if the history must not have `message` as it is. */
  forHistory?: StoredMessage
}

/** A message that is only text is stored as that text, which is shorter. */
function stored(message: ModelMessage): StoredMessage {
  const { role, providerOptions } = message
  const isText = partsOf(message).every((part) => part.type === 'text' && !part.providerOptions)
  return packMessage(isText ? { role, content: textOf(message), providerOptions } : message)
}

export async function wordsOf(run: Run, answer: Answer, isJson: boolean): Promise<Words> {
  const { message, output, calls } = answer
  const replies = await checkWords(run, { text: answer.text, output, final: calls.length === 0 })
  const text = joined(replies.map((reply) => (reply.kind === 'text' ? reply.text : '')))
  const isChecked = run.services.agent.beforeReply !== undefined
  const kept = message && (isChecked || (isJson && text !== answerIn(message)) ? withWords(message, text) : message)
  if (!kept) return { replies, text, isJson }

  // Reasoning may quote a personal result, or what `beforeReply` has taken out. The turn's next step needs it, and the
  // history must not have it.
  const isCensored = isChecked && text.trim() !== answer.text.trim()
  const mayTell = activeTurn(run.thread).personal || (isCensored && hasReadableReasoning(kept))
  const bare = mayTell ? plainest([kept])?.[0] : undefined
  return { replies, text, isJson, message: stored(kept), forHistory: bare && stored(bare) }
}
