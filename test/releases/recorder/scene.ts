import type { FaultProxy } from '../../support/fault-proxy'
import { waitFor, type Host } from '../../support/host'
import type { Chat, Stage } from '../stage'

/** What a scene is recorded with. `startHost` starts the release, which reaches its storage through `proxy`. */
export type Studio = { stage: Stage; proxy: FaultProxy; startHost(settings?: object): Promise<Host> }

export const never = () => new Promise<never>(() => {})

/** Begins a chat, without waiting for a request that may end only with its host. */
export function begin(stage: Stage, text: string, known?: Chat, fields = {}) {
  const chat = stage.activities(known)
  const message = chat.message(text, fields)
  stage.post(message).catch(() => {})
  return { ...chat, message }
}

export async function withCard<T extends Chat>(stage: Stage, chat: T) {
  const { attachments } = await waitFor(() => stage.connector.messages(chat.id).find((sent) => sent.attachments))
  return { ...chat, card: attachments[0].content }
}

/** A person who has a chat with the bot, so that cards and messages can reach them by their id. */
export async function acquaintance(stage: Stage) {
  const chat = stage.activities()
  await stage.say(chat, 'hello', 'Echo')
  await stage.reaches(chat, 'idle')
  await waitFor(async () => (await stage.ok('GET', `threads?userId=${chat.user.aadObjectId}`)).threads.length)
  return chat
}
