import { generateId } from 'ai'
import type { ReactNode } from 'react'
import { createRoot } from 'react-dom/client'
import { Part } from './part'
import { useDurableChat, type Message } from './use-durable-chat'

function Page({ id }: { id: string }): ReactNode {
  const { messages, status, error, catchingUp, loadEarlier, ...chat } = useDurableChat(id)
  const answering = status === 'submitted' || status === 'streaming'
  const busy = answering || catchingUp
  const decide = (id: string, approved: boolean): void => void chat.addToolApprovalResponse({ id, approved })

  function send(form: HTMLFormElement): void {
    const { text, files } = form.elements as unknown as Record<'text' | 'files', HTMLInputElement>
    if (text.value.trim() === '' && !files.files?.length) return
    void chat.sendMessage({ text: text.value, files: files.files ?? undefined })
    form.reset()
  }

  function edit({ id: messageId, parts }: Message): void {
    const text = prompt('Your message', parts.find((part) => part.type === 'text')?.text)
    if (text?.trim()) void chat.sendMessage({ messageId, text, files: parts.filter((part) => part.type === 'file') })
  }

  return (
    <>
      <header>
        <h1>Web chat</h1>
        <a href="/">New chat</a>
      </header>
      <div role="log">
        <div>
          {loadEarlier && (
            <button disabled={busy} onClick={() => void loadEarlier()}>
              Show earlier messages
            </button>
          )}
          {messages.map((message) => (
            <article key={message.id} className={message.role}>
              {message.parts.map((part, index) => (
                <Part key={index} part={part} busy={busy} decide={decide} />
              ))}
              {message.metadata?.status === 'stopped' && <small>You stopped this answer. </small>}
              {!busy && message.role === 'user' && <button onClick={() => edit(message)}>Edit</button>}
              {!busy && message === messages.at(-1) && messages.at(-2)?.role !== message.role && (
                <button onClick={() => void chat.regenerate()}>{error ? 'Try again' : 'Regenerate'}</button>
              )}
            </article>
          ))}
        </div>
      </div>
      {busy && <p role="status">{answering ? 'Answering…' : 'Connecting…'}</p>}
      {!busy && error && messages.at(-1)?.metadata?.status !== 'failed' && <p role="alert">{error.message}</p>}
      <form
        onSubmit={(event) => {
          event.preventDefault()
          if (!busy) send(event.currentTarget)
        }}
      >
        <input name="text" aria-label="Message" autoComplete="off" autoFocus />
        {answering ? (
          <button key="stop" type="button" onClick={() => void chat.stop()}>
            Stop
          </button>
        ) : (
          <button disabled={busy}>Send</button>
        )}
        <input name="files" aria-label="Files" type="file" multiple />
      </form>
    </>
  )
}

// The address holds the chat's id, so a reload comes back to it.
const id = new URLSearchParams(location.search).get('chat') || generateId()
history.replaceState(null, '', `?${new URLSearchParams({ chat: id })}`)
createRoot(document.querySelector('main')!).render(<Page id={id} />)
