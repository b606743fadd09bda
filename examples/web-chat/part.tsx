import { getToolName, isToolUIPart } from 'ai'
import type { ReactNode } from 'react'
import type { Message } from './use-durable-chat'

const STATES: Record<string, string> = {
  'approval-requested': 'needs your approval',
  'output-available': 'done',
  'output-error': 'failed',
  'output-denied': 'denied',
}

interface Props {
  part: Message['parts'][number]
  busy: boolean
  decide(id: string, approved: boolean): void
}

export function Part({ part, busy, decide }: Props): ReactNode {
  if (part.type === 'text') return <p>{part.text}</p>
  if (part.type === 'source-document')
    return (
      <small>
        [{part.sourceId}] {part.title}
      </small>
    )
  if (part.type === 'source-url')
    return (
      <a href={part.url}>
        [{part.sourceId}] {part.title}
      </a>
    )
  if (part.type === 'file') {
    const name = part.filename ?? 'File'
    return part.mediaType.startsWith('image/') ? (
      <img src={part.url} alt={name} />
    ) : (
      <a href={part.url} download={name}>
        {name}
      </a>
    )
  }
  if (!isToolUIPart(part)) return null
  const waits = (part.output as { status?: unknown } | null | undefined)?.status === 'waiting'
  return (
    <div className="call">
      <strong>{part.title ?? getToolName(part)}</strong>{' '}
      <small>{waits ? 'waiting' : (STATES[part.state] ?? 'running')}</small>
      <code>{JSON.stringify(part.input)}</code>
      {part.errorText}
      {part.state === 'approval-requested' && (
        <>
          <p>{part.approval.requestReason}</p>
          <button disabled={busy} onClick={() => decide(part.approval.id, true)}>
            Approve
          </button>
          <button disabled={busy} onClick={() => decide(part.approval.id, false)}>
            Deny
          </button>
        </>
      )}
    </div>
  )
}
