// Some servers' chat templates refuse two user messages in a row, and the note of the date is one before the person's.
import type { ModelMessage } from 'ai'
import { messageOf } from '../../errors'
import { partsOf, textPart } from './parts'
import type { Model } from './ports'

const MUST_ALTERNATE = /roles must alternate|must alternate between|successive user|consecutive user/i

const strictModels = new WeakSet<Model>()

function joined(messages: ModelMessage[]): ModelMessage[] {
  const all: ModelMessage[] = []
  for (const message of messages) {
    const last = all.at(-1)
    if (message.role !== 'user' || last?.role !== 'user') all.push(message)
    else
      all[all.length - 1] = {
        ...message,
        content: [...partsOf(last), textPart('\n\n'), ...partsOf(message)],
      } as ModelMessage
  }
  return all
}

/** Asks with the messages as they are. Once a model's server has refused that, user messages in a row are joined. */
export async function alternating<T>(
  model: Model,
  ask: (arrange: (messages: ModelMessage[]) => ModelMessage[]) => Promise<T>,
): Promise<T> {
  if (strictModels.has(model)) return ask(joined)
  return ask((messages) => messages).catch((error: unknown) => {
    if (!MUST_ALTERNATE.test(messageOf(error))) throw error
    strictModels.add(model)
    return ask(joined)
  })
}
