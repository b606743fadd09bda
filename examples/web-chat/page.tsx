import { useChat } from '@ai-sdk/react'
import { convertFileListToFileUIParts, generateId } from 'ai'
import { useEffect, useSyncExternalStore, type ReactNode } from 'react'
import { createRoot } from 'react-dom/client'
import { isDelayNotice, isSame, type Message } from './api'
import { DurableChat } from './durable-chat'
import { Fields } from './fields'
import { Answer, Question } from './message'

function Page({ chat }: { chat: DurableChat }): ReactNode {
  const { messages, status: stream } = useChat({ chat: chat.chat, experimental_throttle: 50 })
  const { status, outage, notice, unsent, forms, cursor } = useSyncExternalStore(chat.subscribe, () => chat.state)
  const busy = chat.isStreaming || (status === 'loading' && !outage)
  const underWay = messages.some(({ metadata }) => metadata?.status === 'running') || status === 'answering'
  const delayed = messages.some(({ parts }) => parts.some(isDelayNotice))
  // A delay can last an hour, and asking for changes costs less than a stream that stays open.
  useEffect(() => void (delayed && stream === 'streaming' && chat.chat.stop()), [chat, delayed, stream])

  async function send(form: HTMLFormElement): Promise<void> {
    const { text, files } = form.elements as unknown as Record<'text' | 'files', HTMLInputElement>
    const words: Message['parts'] = text.value.trim() ? [{ type: 'text', text: text.value }] : []
    const parts = [...(await convertFileListToFileUIParts(files.files ?? undefined)), ...words]
    form.reset()
    if (parts.length > 0) await chat.send({ id: generateId(), role: 'user', parts })
  }

  return (
    <>
      <header>
        <h1>Web chat</h1>
        <a href="/">New chat</a>
      </header>
      <div role="log">
        <div>
          {cursor && (
            <button disabled={busy} onClick={() => void chat.loadEarlier()}>
              Show earlier messages
            </button>
          )}
          {messages.map((message, index) => {
            if (message.role === 'user') return <Question key={message.id} {...{ chat, message, busy }} />
            const answersLast = index === messages.length - 1 && messages[index - 1]?.role === 'user'
            return <Answer key={message.id} {...{ chat, message, busy, answersLast }} />
          })}
          {unsent
            .filter((message) => !messages.some((other) => isSame(message, other)))
            .map((message) => (
              <Question key={message.id} {...{ chat, message, busy }} isUnsent />
            ))}
          {forms.map((form) => (
            <section key={form.id} className="call" aria-label="Form">
              <strong>{form.text}</strong>
              <Fields fields={form.fields} submit={(value) => chat.fillIn(form, value)}>
                <button className="primary">Submit</button>
              </Fields>
            </section>
          ))}
        </div>
      </div>
      {notice && <p role="alert">{notice}</p>}
      <p role="status">
        {outage ?? (status === 'loading' ? 'Loading…' : (busy || underWay) && !delayed && 'Answering…')}
      </p>
      <form
        className="composer"
        onSubmit={(event) => {
          event.preventDefault()
          if (!busy) void send(event.currentTarget)
        }}
      >
        <input name="text" aria-label="Message" placeholder="Message the agent" autoComplete="off" autoFocus />
        {(chat.isStreaming || underWay) && (
          <button type="button" onClick={() => void chat.stop()}>
            Stop
          </button>
        )}
        <button className="primary" disabled={busy}>
          Send
        </button>
        <input name="files" aria-label="Files" type="file" multiple />
      </form>
    </>
  )
}

// The address holds the chat's id, so a reload comes back to it.
const id = new URLSearchParams(location.search).get('chat') || generateId()
history.replaceState(null, '', `?${new URLSearchParams({ chat: id })}`)
const chat = new DurableChat(id)
void chat.follow()
createRoot(document.querySelector('main')!).render(<Page chat={chat} />)
