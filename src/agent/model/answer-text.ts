// Which of a model's words are its answer. They are read in the same way from a stream and from a stored message.
import type { ModelMessage, TextPart } from 'ai'
import { isProvidersOwn, partsOf, type Part } from './parts'

type Options = TextPart['providerOptions']

const optionOf = (options: Options, name: string): unknown =>
  Object.values(options ?? {}).find((ofProvider) => ofProvider[name])?.[name]

/** OpenAI's word for what a model says about its work. The answer stands without it, and often repeats it. */
export const isCommentary = (options: Options): boolean => optionOf(options, 'phase') === 'commentary'

/** Blocks that follow each other are one text, which a provider may split in mid-sentence to cite a source. */
export class AnswerText {
  #options: Options
  #hasWords = false
  #isApart = false

  /** A block of text begins. */
  begin(options: Options): void {
    if (optionOf(options, 'itemId') !== optionOf(this.#options, 'itemId')) this.endParagraph()
    this.#options = options
  }

  /** The provider has run a tool of its own, or begun another message. */
  endParagraph(): void {
    this.#isApart = this.#hasWords
  }

  /** What this piece of the block adds to the answer. */
  add(text: string): string {
    if (text === '' || isCommentary(this.#options)) return ''
    const gap = this.#isApart && !text.startsWith('\n') ? '\n\n' : ''
    this.#hasWords = true
    this.#isApart = false
    return gap + text
  }
}

function read(parts: Part[]): string {
  const answer = new AnswerText()
  let text = ''
  for (const part of parts) {
    if (isProvidersOwn(part)) answer.endParagraph()
    if (part.type !== 'text') continue
    answer.begin(part.providerOptions)
    text += answer.add(part.text)
  }
  return text
}

/** If a model ends its turn with nothing but commentary, that is all the answer there is. */
export function answerIn(message: ModelMessage): string {
  const parts = partsOf(message)
  const text = read(parts)
  if (text.trim() !== '' || parts.some((part) => part.type === 'tool-call' && !isProvidersOwn(part))) return text
  return parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n')
}
