// Encrypted reasoning, signatures and the ids of a provider's items mean something only to the model that made them.
import type { ModelMessage } from 'ai'
import { isProvidersOwn, partsOf, type Part } from './parts'
import type { Model, ModelRequest } from './ports'

const optionsOf = (part: Part): object | undefined => ('providerOptions' in part ? part.providerOptions : undefined)

export function isSealed(message: ModelMessage): boolean {
  return message.role === 'assistant' && partsOf(message).some((part) => optionsOf(part) ?? isProvidersOwn(part))
}

/** The message's words and calls alone. */
export function unsealed(message: ModelMessage): ModelMessage {
  if (!isSealed(message)) return message
  const content = partsOf(message)
    .filter((part) => part.type !== 'reasoning' && part.type !== 'reasoning-file' && !isProvidersOwn(part))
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
