// The AI SDK's chat, kept in step with the stored thread.
import { Chat } from '@ai-sdk/react'
import { DefaultChatTransport } from 'ai'
import { call, inWords, isSame, Refusal, request, waitsFor, type Form, type Message } from './api'

interface Changes {
  version: string
  status: 'idle' | 'answering' | 'delayed'
  after?: string
  messages: Message[]
  cursor?: string
}

/** What the page shows beside the messages. */
interface State {
  status: Changes['status'] | 'loading'
  /** Why the page cannot catch up just now. */
  outage?: string
  /** What became of the last thing that the user did, where the messages do not show it. */
  notice?: string
  /** The messages and edits that the host has not confirmed. They outlast a reload. */
  unsent: Message[]
  forms: Form[]
  /** Present if there are earlier messages. */
  cursor?: string
}

/** The page asks for changes each second at first, and less often the longer nothing happens. */
const pauseAfter = (quietMs: number): number => Math.min(1000 + quietMs / 10, 10_000)

export class DurableChat {
  readonly chat: Chat<Message>
  state: State
  readonly #url: string
  readonly #listeners = new Set<() => void>()
  #version = ''
  #changedAt = Date.now()
  #wake = (): void => undefined
  /** The user's last request to the chat. */
  #last = { isAccepted: false, isOver: true }

  constructor(id: string) {
    this.#url = `/api/chat/${encodeURIComponent(id)}`
    this.state = {
      status: 'loading',
      forms: [],
      unsent: JSON.parse(window.sessionStorage.getItem(this.#url) ?? '[]') as [],
    }
    const { timeZone } = Intl.DateTimeFormat().resolvedOptions()
    const transport = new DefaultChatTransport<Message>({
      // The host has the history, so only the message concerned is sent.
      prepareSendMessagesRequest: ({ messages, trigger, messageId }) => {
        const message = messages.find((one) => one.id === messageId) ?? messages.at(-1)
        return { body: { id, trigger, messageId, timeZone, message } }
      },
      fetch: async (url, options) => {
        const response = await request(url, options)
        if (options?.method !== 'POST') return response
        // The host begins to answer only once it has stored what was sent.
        this.#last.isAccepted = true
        this.#confirm(this.chat.messages)
        return response
      },
    })
    this.chat = new Chat({ id, transport })
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener)
    return () => this.#listeners.delete(listener)
  }

  get isStreaming(): boolean {
    return this.chat.status === 'submitted' || this.chat.status === 'streaming'
  }

  /** Catches up for as long as the page is open and in view, and rejoins any answer that is being written. */
  async follow(): Promise<never> {
    document.addEventListener('visibilitychange', () => this.#hurry())
    for (;;) {
      const woken = new Promise<void>((resolve) => (this.#wake = resolve))
      try {
        if (!document.hidden && !this.isStreaming) await this.#catchUp()
      } catch (error) {
        this.#set({ outage: error instanceof Refusal ? error.message : 'The agent cannot be reached. Trying again…' })
      }
      const pause = new Promise((resolve) => setTimeout(resolve, pauseAfter(Date.now() - this.#changedAt)))
      await Promise.race([woken, pause])
    }
  }

  /** A message with the id of an earlier one is an edit of it. */
  async send(message: Message): Promise<void> {
    this.#keepUnsent([...this.state.unsent.filter(({ id }) => id !== message.id), message])
    const messageId = this.chat.messages.find(({ id }) => id === message.id)?.id
    const error = await this.#ask(() => this.chat.sendMessage({ ...message, messageId }))
    if (error instanceof Refusal) this.#set({ notice: error.message })
  }

  discard(message: Message): void {
    this.#confirm([message])
    this.#set({ notice: undefined })
  }

  async regenerate(): Promise<void> {
    this.#tell(await this.#ask(() => this.chat.regenerate()))
  }

  /** Each decision is sent at once, whether or not the answer has other requests. */
  async decide(id: string, approved: boolean): Promise<void> {
    const error = await this.#ask(async () => {
      await this.chat.addToolApprovalResponse({ id, approved })
      await this.chat.sendMessage()
    })
    this.#tell(error)
  }

  /** Locally nobody signs in, so the page answers a form as the first of those who are asked. */
  fillIn({ id, askedOf: [user] = [] }: Form, value: object): Promise<Refusal['fields']> {
    return this.answer(id, { value }, user ? `?user=${encodeURIComponent(user)}` : '')
  }

  /** Approves with changes, withdraws, or fills in a form. Gives what is wrong with each field, if anything is. */
  async answer(requestId: string, body: object, query = ''): Promise<Refusal['fields']> {
    try {
      const { changed, status } = (await call<{ changed: boolean; status: string }>(
        `/api/requests/${requestId}${query}`,
        body,
      ))!
      const thanks = status === 'answered' ? 'Your answers have been sent.' : undefined
      this.#set({
        notice: changed ? thanks : `That came too late. The request is ${status}.`,
        forms: this.state.forms.filter(({ id }) => id !== requestId),
      })
    } catch (error) {
      if (error instanceof Refusal && error.fields) return error.fields
      this.#tell(error)
    }
    this.#hurry()
  }

  /** The SDK's own `stop` only closes the connection. This ends the turn, and the stream then tells how it ended. */
  async stop(): Promise<void> {
    await call(`${this.#url}/stop`, {}).catch((error: unknown) => this.#tell(error))
    this.#hurry()
  }

  async loadEarlier(): Promise<void> {
    const { cursor } = this.state
    try {
      const page = (await call<Changes>(`${this.#url}?cursor=${cursor}`))!
      // A second click may have brought the same page.
      if (cursor !== this.state.cursor) return
      this.chat.messages = [...page.messages, ...this.chat.messages]
      this.#set({ cursor: page.cursor })
    } catch {
      this.#set({ notice: 'The earlier messages could not be loaded.' })
    }
  }

  async #catchUp(): Promise<void> {
    const last = this.#last
    const changes = await call<Changes>(`${this.#url}/changes?since=${this.#version}`)
    if (this.state.outage) this.#set({ outage: undefined })
    // What was read before the user's latest request would undo that request.
    if (last !== this.#last || !last.isOver) return
    if (changes) this.#apply(changes)
    // A task that the agent has begun may ask for a form.
    const hasTask = this.chat.messages.some(({ parts }) => parts.some((part) => waitsFor(part) === 'operation'))
    if (changes || hasTask || this.state.forms.length > 0) void this.#loadForms()
    if (this.state.status === 'answering') await this.chat.resumeStream()
  }

  #apply({ version, status, after, messages, cursor }: Changes): void {
    const kept = this.chat.messages.findIndex(({ id }) => id === after) + 1
    // The page lacks the message that the changes follow, so it loads the whole chat next time.
    if (after && !kept) return void (this.#version = '')
    this.#version = version
    this.#changedAt = Date.now()
    this.chat.messages = [...this.chat.messages.slice(0, kept), ...messages]
    this.#confirm(this.chat.messages)
    this.#set({ status, cursor: after ? this.state.cursor : cursor })
  }

  /** An app may not serve this route, and then has no forms to show. */
  async #loadForms(): Promise<void> {
    const answer = await call<{ requests: Form[] }>('/api/requests').catch(() => undefined)
    if (answer) this.#set({ forms: answer.requests.filter(({ kind }) => kind === 'form') })
  }

  /** The SDK changes its messages before it sends. If the host does not accept that, this undoes it and gives the error. */
  async #ask(send: () => Promise<void>): Promise<Error | undefined> {
    if (!this.#last.isOver) return
    const before = this.chat.messages
    const last = (this.#last = { isAccepted: false, isOver: false })
    this.#set({ notice: undefined })
    await send()
    if (!last.isAccepted) this.chat.messages = before
    this.#last = { ...last, isOver: true }
    this.#hurry()
    return last.isAccepted ? undefined : this.chat.error
  }

  #tell(error: unknown): void {
    if (error) this.#set({ notice: inWords(error) })
  }

  #confirm(stored: Message[]): void {
    this.#keepUnsent(this.state.unsent.filter((message) => !stored.some((other) => isSame(message, other))))
  }

  #keepUnsent(unsent: Message[]): void {
    this.#set({ unsent })
    try {
      window.sessionStorage.setItem(this.#url, JSON.stringify(unsent))
    } catch {
      // Large files do not fit. Their messages stay in view until the page is closed.
    }
  }

  #hurry(): void {
    this.#changedAt = Date.now()
    this.#wake()
  }

  #set(change: Partial<State>): void {
    this.state = { ...this.state, ...change }
    for (const listener of this.#listeners) listener()
  }
}
