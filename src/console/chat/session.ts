// The address names the thread, and the journal holds what was said in it. A tab keeps only what is not there yet.
import { allowAsking } from '../api/keys'
import { ApiError } from '../api/request'
import { ask, type Question } from '../api/responses'
import type { Thread, Turn } from '../api/shapes'
import { announceChange, getIfKept, threadPath } from '../api/threads'
import { toast } from '../parts/actions'
import { chatLink, place, redirect } from '../place'
import { Store, tabStore } from '../store'

export const NEW_CHAT = 'new'
const CHATS_KEPT = 30

/** A message that the journal does not yet hold with its whole turn. It is stored before it is sent. */
export interface Outgoing extends Question {
  id: string
  /** Its thread's id, once that is known. */
  chat: string
  /** As its turn's first event will give it. */
  text: string
  afterTurn: number
  responseId?: string
  /** A `broken` one may have arrived, and a `refused` one has not. */
  status: 'sending' | 'answered' | 'broken' | 'refused'
  problem?: { code: string; message: string }
}

export const lastChat = tabStore('turnkeep.lastChat', NEW_CHAT)
export const earlierChats = tabStore<{ id: string; title: string }[]>('turnkeep.chats', [])
export const draft = tabStore('turnkeep.draft', '')
export const outgoing = tabStore<Outgoing[]>('turnkeep.outgoing', [])
/** What has been streamed in answer to each. */
export const liveTexts = new Store<Record<string, string>>({})

const streams = new Map<string, AbortController>()
const newKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join('-')
const find = (id: string): Outgoing | undefined => outgoing.value.find((message) => message.id === id)

function update(id: string, patch: Partial<Outgoing>): void {
  outgoing.set(outgoing.value.map((message) => (message.id === id ? { ...message, ...patch } : message)))
}

export function turnOfMessage({ afterTurn, text, status }: Outgoing, turns: Turn[]): Turn | undefined {
  if (status === 'refused') return undefined
  return turns.find(({ turn, events: [first] }) => {
    return (
      turn > afterTurn && first?.event.type === 'input' && first.event.kind === 'message' && first.event.text === text
    )
  })
}

export function send(input: Question['input'], to: Pick<Outgoing, 'chat' | 'afterTurn' | 'previous'>): void {
  const id = newKey()
  const text = typeof input === 'string' ? input : ''
  outgoing.set([...outgoing.value, { ...to, id, key: id, input, text, status: 'sending' }])
  void deliver(id)
}

export function sendAgain({ id, status }: Outgoing, lastTurn: number): void {
  // The thread may have moved on, and a key cannot be used for a request that differs.
  const anew = status === 'refused' && {
    key: newKey(),
    previous: undefined,
    responseId: undefined,
    afterTurn: lastTurn,
  }
  update(id, { ...anew, status: 'sending' })
  void deliver(id)
}

export function forget(id: string): void {
  streams.get(id)?.abort()
  outgoing.set(outgoing.value.filter((message) => message.id !== id))
  liveTexts.set(Object.fromEntries(Object.entries(liveTexts.value).filter(([other]) => other !== id)))
}

/** After a reload, or in a duplicated tab. Each has its key, so it gets the turn that it had. */
export function resumeSending(): void {
  for (const { id, status } of outgoing.value) if (status === 'sending' && !streams.has(id)) void deliver(id)
}

export function noteChat(id: string, title?: string): void {
  const others = earlierChats.value.filter((chat) => chat.id !== id)
  earlierChats.set(title === undefined ? others : [{ id, title: title.slice(0, 120) }, ...others].slice(0, CHATS_KEPT))
}

function enterThread(id: string): void {
  outgoing.set(outgoing.value.map((message) => (message.chat === NEW_CHAT ? { ...message, chat: id } : message)))
  if (lastChat.value !== NEW_CHAT) return
  lastChat.set(id)
  if ((place.value.path[0] || 'chat') === 'chat') redirect(chatLink(id))
}

/** Settles where the message goes, once, so that each attempt is the same request. */
async function address(id: string): Promise<void> {
  // An opening message whose answer was lost may have made the thread. Only sending it again can tell.
  const opener = outgoing.value.find(({ chat, status }) => chat === NEW_CHAT && status !== 'refused')
  if (find(id)?.chat === NEW_CHAT && opener && opener.id !== id) {
    await deliver(opener.id)
    if (find(opener.id)?.chat === NEW_CHAT && find(opener.id)?.status !== 'refused') {
      throw new ApiError('not_sent', 'The message before it has not arrived.', 400)
    }
  }
  const message = find(id)
  if (!message || message.chat === NEW_CHAT || message.previous || message.responseId) return
  const thread = await getIfKept<Thread>(threadPath(message.chat))
  if (!thread?.lastResponseId) throw new ApiError('thread_not_found', 'This thread cannot be continued.', 404)
  update(id, { previous: thread.lastResponseId, afterTurn: thread.turns })
}

async function deliver(id: string): Promise<void> {
  streams.get(id)?.abort()
  const stream = new AbortController()
  streams.set(id, stream)
  allowAsking()
  update(id, { status: 'sending' })
  try {
    await address(id)
    const message = find(id)
    if (!message) return
    for await (const reply of ask(message, stream.signal)) {
      if (stream.signal.aborted) return
      if (!find(id)?.responseId) {
        update(id, { responseId: reply.id })
        if (message.chat === NEW_CHAT) enterThread(reply.threadId)
      }
      liveTexts.set({ ...liveTexts.value, [id]: reply.text })
    }
    update(id, { status: 'answered' })
    announceChange()
  } catch (error) {
    const { code = 'failed', message, status = 0 } = error as Partial<ApiError> & Error
    // A reload also breaks the connection. The page is then gone before this ends, and the next one goes on sending.
    if (status === 0) await new Promise((resolve) => setTimeout(resolve, 500))
    if (stream.signal.aborted) return
    if (code === 'approval_already_decided') {
      forget(id)
      toast.set({ text: message })
      return announceChange()
    }
    // Any other refusal, such as for an expired sign-in, says nothing about an earlier attempt.
    const refused = code === 'turn_not_started' || [400, 404, 413].includes(status)
    update(id, { status: refused ? 'refused' : 'broken', problem: { code, message } })
  } finally {
    if (streams.get(id) === stream) streams.delete(id)
  }
}
