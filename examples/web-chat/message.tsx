import { isToolUIPart } from 'ai'
import type { ReactNode } from 'react'
import { textOf, type Message } from './api'
import { Call } from './call'
import type { DurableChat } from './durable-chat'
import { Part } from './part'

interface Props {
  chat: DurableChat
  message: Message
  busy: boolean
}

/** What the user typed stays as they typed it. */
export function Question({ chat, message, busy, isUnsent }: Props & { isUnsent?: boolean }): ReactNode {
  const files = message.parts.filter((part) => part.type === 'file')
  const text = textOf(message)
  function edit(): void {
    const edited = prompt('Your message', text)
    if (edited?.trim()) void chat.send({ ...message, parts: [...files, { type: 'text', text: edited }] })
  }
  return (
    <article className={isUnsent ? 'user unsent' : 'user'}>
      {files.map((part, index) => (
        <Part key={index} part={part} />
      ))}
      {text && <p dir="auto">{text}</p>}
      <footer>
        {isUnsent && <small className="problem">Not sent</small>}
        {isUnsent && (
          <button disabled={busy} onClick={() => void chat.send(message)}>
            Send again
          </button>
        )}
        <button disabled={busy} onClick={edit}>
          Edit
        </button>
        {isUnsent && <button onClick={() => chat.discard(message)}>Discard</button>}
      </footer>
    </article>
  )
}

const ENDINGS: Record<string, string> = { stopped: 'Stopped', incomplete: 'Cut off', failed: 'Failed' }

export function Answer({ chat, message, busy, answersLast }: Props & { answersLast: boolean }): ReactNode {
  const { parts, metadata: { status = 'running' } = {} } = message
  const requests = parts.filter((part) => part.type === 'data-request')
  return (
    <article className="assistant">
      {parts.map((part, index) => {
        if (!isToolUIPart(part)) return <Part key={index} part={part} />
        const request = requests.find(({ id }) => id === part.toolCallId)?.data
        return <Call key={part.toolCallId} {...{ chat, part, request, busy }} />
      })}
      <footer>
        {ENDINGS[status] && <small className="ending">{ENDINGS[status]}</small>}
        {answersLast && !busy && status !== 'running' && (
          <button onClick={() => void chat.regenerate()}>{status === 'failed' ? 'Try again' : 'Regenerate'}</button>
        )}
      </footer>
    </article>
  )
}
