// Encrypted reasoning, signatures and the ids of a provider's items mean something only to the model that made them.
import type { ModelMessage } from 'ai'
import { answerIn, isCommentary } from './answer-text'
import { isProvidersOwn, partsOf, textPart, type Part } from './parts'
import type { Model, ModelRequest } from './ports'

const optionsOf = (part: Part): ModelMessage['providerOptions'] =>
  'providerOptions' in part ? part.providerOptions : undefined

export function isSealed(message: ModelMessage): boolean {
  return message.role === 'assistant' && partsOf(message).some((part) => optionsOf(part) ?? isProvidersOwn(part))
}

/** The names under which providers sign or encrypt a part. */
const SEAL = /signature|redacted|encrypted|opaque/i

/** Of a part's options, only its signature or its encrypted content. */
function sealOf(part: Part): ModelMessage['providerOptions'] {
  const seals = Object.entries(optionsOf(part) ?? {}).flatMap(([provider, options]) => {
    const sealing = Object.entries(options).filter(([name, value]) => value && SEAL.test(name))
    return sealing.length > 0 ? [[provider, Object.fromEntries(sealing)] as const] : []
  })
  return seals.length > 0 ? Object.fromEntries(seals) : undefined
}

export const holdsSeal = (part: Part): boolean => sealOf(part) !== undefined

const isSealedReasoning = (part: Part): boolean => part.type === 'reasoning' && holdsSeal(part)

/** Whether sealed reasoning comes next after this text, and would move if the text were taken out. */
export function precedesSeal(parts: Part[], index: number): boolean {
  const next = parts.find((part, at) => at > index && part.type !== 'text')
  return next !== undefined && isSealedReasoning(next)
}

/** A signature covers the words of its reasoning. OpenAI's encrypted content stands alone, so its summary can go. */
function sealedOnly(part: Part & { type: 'reasoning' }): Part[] {
  if (!holdsSeal(part)) return []
  const standsAlone = Object.values(part.providerOptions ?? {}).some((options) => options.reasoningEncryptedContent)
  return [standsAlone ? { ...part, text: '' } : part]
}

/**
 * The message with this text in place of all its words. What the provider has sealed stays, and in its place, because
 * the next step is refused without it. Other reasoning and commentary go.
 */
export function withWords(message: ModelMessage, text: string): ModelMessage | undefined {
  const parts = partsOf(message)
  const isWords = (part: Part): boolean => part.type === 'text' && part.text.trim() !== ''
  const answers = parts.filter((part) => isWords(part) && !isCommentary(optionsOf(part)))
  const isAsItWas = answers.length > 0 && text.trim() === answerIn(message).trim()
  const place = answers.at(-1) ?? parts.findLast(isWords)
  const content = parts.flatMap((part, index): Part[] => {
    if (part.type === 'reasoning') return sealedOnly(part)
    if (!isWords(part) || (isAsItWas && answers.includes(part))) return [part]
    const providerOptions = sealOf(part)
    if (part === place && text !== '') return [{ ...textPart(text), ...(providerOptions && { providerOptions }) }]
    if (providerOptions) return [{ ...textPart(''), providerOptions }]
    return precedesSeal(parts, index) && !isCommentary(optionsOf(part)) ? [textPart('\n')] : []
  })
  const saysMore = content.some((part) => isWords(part) || (part.type !== 'reasoning' && part.type !== 'text'))
  return saysMore ? ({ ...message, content } as ModelMessage) : undefined
}

export const hasReadableReasoning = (message: ModelMessage): boolean =>
  partsOf(message).some((part) => part.type === 'reasoning' && part.text !== '')

/** The message's words and calls alone. */
export function unsealed(message: ModelMessage): ModelMessage {
  if (!isSealed(message)) return message
  const hasAnswer = partsOf(message).some((part) => part.type === 'text' && !isCommentary(part.providerOptions))
  const content = partsOf(message)
    .filter((part) => part.type !== 'reasoning' && part.type !== 'reasoning-file' && !isProvidersOwn(part))
    .filter((part) => !isCommentary(optionsOf(part)) || !hasAnswer)
    .map((part) => ({ ...part, providerOptions: undefined }))
  return { role: 'assistant', content } as ModelMessage
}

/** A fallback is often the same model in another region, so its place in the list is part of its name. */
function nameOf({ provider, modelId }: Model, { fallback }: ModelRequest): string {
  return `${provider}/${modelId}${fallback ? ` (fallback ${fallback})` : ''}`
}

/** Notes in an answer which model has sealed it. */
export function signed(message: ModelMessage, model: Model, request: ModelRequest): ModelMessage {
  return isSealed(message) ? { ...message, providerOptions: { turnkeep: { model: nameOf(model, request) } } } : message
}

/** The request's messages without what other models have sealed. What names no model is older than any fallback. */
export function messagesFor(model: Model, request: ModelRequest): ModelMessage[] {
  return request.messages.map((message) => {
    const maker = message.providerOptions?.turnkeep?.model
    return (maker === undefined ? !request.fallback : maker === nameOf(model, request)) ? message : unsealed(message)
  })
}
