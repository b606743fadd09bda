import type { VNode } from 'preact'
import { useCallback } from 'preact/hooks'
import type { Execution, HistoryMessage, Page } from '../api/shapes'
import { getPage, threadPath } from '../api/threads'
import { Settle } from '../attention/settle'
import { Attachments } from '../content/attachments'
import { Markdown } from '../content/markdown'
import { Paged } from '../parts/paged'
import { Empty } from '../parts/states'
import { Json, LongText, Time } from '../parts/values'
import { threadLink } from '../place'
import { ToolCall } from './tool-call'

function useNewestFirst<T>(threadId: string, list: string): (cursor?: string) => Promise<Page<T>> {
  const path = threadPath(threadId, list)
  return useCallback((cursor) => getPage<T>(path, { order: 'desc', limit: 25, cursor }), [path])
}

export function Executions({ threadId, revision }: { threadId: string; revision: number }): VNode {
  const empty = (
    <Empty icon="threads" title="No executions">
      Each tool call is recorded here before it runs.
    </Empty>
  )
  return (
    <Paged load={useNewestFirst<Execution>(threadId, 'executions')} revision={revision} empty={empty}>
      {(executions) => (
        <ol class="card records">
          {executions.map((execution) => (
            <li key={execution.id}>
              <a href={threadLink(threadId, execution.turn)}>Turn {execution.turn}</a>
              <ToolCall
                name={execution.toolName}
                status={execution.status}
                execution={execution}
                // Any other that can be settled is a concern, and has its buttons above, where no refresh moves them.
                actionsFor={() =>
                  execution.status === 'waiting' && <Settle threadId={threadId} execution={execution} />
                }
              />
            </li>
          ))}
        </ol>
      )}
    </Paged>
  )
}

export function History({ threadId, revision }: { threadId: string; revision: number }): VNode {
  const empty = (
    <Empty icon="chat" title="No history">
      This is what the model is given. Commands are not part of it.
    </Empty>
  )
  return (
    <Paged load={useNewestFirst<HistoryMessage>(threadId, 'messages')} revision={revision} empty={empty}>
      {(messages) => (
        <ol class="card records">
          {messages.map(({ position, role, time, content }) => (
            <li key={position}>
              <div>
                <b>{role}</b>
                <small class="quiet">
                  <Time time={time} />
                </small>
              </div>
              <div>{(Array.isArray(content) ? content : [content]).map((part) => drawPart(part, role))}</div>
            </li>
          ))}
        </ol>
      )}
    </Paged>
  )
}

function drawPart(part: unknown, role: string): VNode {
  const { type, text, mediaType, filename } = (
    typeof part === 'string' ? { type: 'text', text: part } : (part ?? {})
  ) as Record<string, unknown>
  if (type === 'file' && typeof mediaType === 'string') {
    return <Attachments attachments={[{ contentType: mediaType, name: filename as string | undefined }]} />
  }
  if (type !== 'text' || typeof text !== 'string') return <Json value={part} />
  if (role === 'assistant') return <Markdown text={text} />
  return (
    <p dir="auto">
      <LongText text={text} />
    </p>
  )
}
