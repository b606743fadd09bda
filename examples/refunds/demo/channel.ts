// Plays the part of Teams: it posts people's messages and clicks to a host, and keeps every reply.
import { randomUUID } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { json } from 'node:stream/consumers'
import { serve } from '../stand-ins/serve'

/** A reply that takes longer counts as lost. */
const PATIENCE_MS = 30_000

interface Reply {
  conversation: { id: string }
  type: string
  text?: string
  attachments?: { content: { actions?: { title: string; data: object }[] } }[]
}

export async function startChannel(signal: AbortSignal) {
  const replies: Reply[] = []
  const arrivals = new EventEmitter()
  const { url: serviceUrl } = await serve(async (request, response) => {
    const reply = (await json(request)) as Reply
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ id: randomUUID() }))
    if (request.method === 'POST' && reply.type === 'message') replies.push(reply)
    arrivals.emit('reply')
  })

  /** A person in their own chat with the bot. */
  return (name: string) => {
    const id = name.toLowerCase()
    const own = () => replies.filter(({ conversation }) => conversation.id === id)

    async function post(host: string, content: object): Promise<void> {
      const activity = { type: 'message', id: randomUUID(), channelId: 'demo', serviceUrl, ...content }
      const response = await fetch(`${host}/api/messages`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ ...activity, from: { id, name }, recipient: { id: 'bot' }, conversation: { id } }),
        signal,
      })
      if (!response.ok) throw new Error(`The host answered ${response.status} to ${name}.`)
    }

    async function awaited<T>(pick: (reply: Reply) => T | undefined): Promise<T | undefined> {
      const patience = AbortSignal.timeout(PATIENCE_MS)
      for (;;) {
        const found = own().map(pick).find(Boolean)
        if (found || patience.aborted) return found
        await once(arrivals, 'reply', { signal: AbortSignal.any([signal, patience]) }).catch(() =>
          signal.throwIfAborted(),
        )
      }
    }

    return {
      /** Resolves when the host has acknowledged the message. */
      say: (host: string, text: string) => post(host, { text }),
      async approve(host: string): Promise<void> {
        const buttons = await awaited(({ attachments }) => attachments?.[0]?.content.actions)
        await post(host, { value: buttons?.find(({ title }) => title === 'Approve')?.data })
      },
      hears: async (pattern: RegExp) =>
        (await awaited(({ text = '' }) => (pattern.test(text) ? text : undefined))) ?? '(no reply)',
      timesTold: (pattern: RegExp) => own().filter(({ text = '' }) => pattern.test(text)).length,
    }
  }
}
