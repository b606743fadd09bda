import type { ComponentChildren, VNode } from 'preact'
import type { Execution, JournalEvent, Turn } from '../api/shapes'
import { Attachments, Sources } from '../content/attachments'
import { Markdown } from '../content/markdown'
import { inOrder, personName } from '../format'
import { LongText } from '../parts/values'
import { endingOf } from './endings'
import { ToolCall } from './tool-call'
import type { Watched } from './watch'

/** What a person typed stays as they typed it. */
export function Bubble({ from, name, text }: { from: 'user' | 'agent'; name?: string; text: string }): VNode {
  return (
    <div class={`message from-${from}`}>
      <span class={name ? 'speaker' : 'unseen'}>{name ?? (from === 'user' ? 'User' : 'Agent')}</span>
      {from === 'agent' ? (
        <Markdown text={text} />
      ) : (
        <p dir="auto">{text ? <LongText text={text} /> : <i>No text</i>}</p>
      )}
    </div>
  )
}

const causes: Record<string, string> = {
  prompt: 'Prompt',
  say: 'Proactive message',
  activity: 'Activity',
}

interface Props {
  turn: Turn
  executions: Watched['executions']
  /** In the chat, a call has its present status and these buttons. Elsewhere it stands as the turn left it. */
  actionsFor?: (execution: Execution) => ComponentChildren
  /** All of the answer so far, of which the journal has only the finished steps. */
  liveText?: string
}

/** A turn as it was said. It comes from the journal, since the history lacks commands and gets compacted. */
export function Conversation({ turn, executions, actionsFor, liveText = '' }: Props): VNode {
  const events = turn.events.map(({ event }) => event)
  const about = (id: string) => (event: JournalEvent) => 'executionId' in event && event.executionId === id

  const draw = (event: JournalEvent, index: number): VNode | undefined => {
    if (event.type === 'text') return <Bubble key={index} from="agent" text={event.text} />
    if (event.type === 'input' && event.kind === 'message') {
      const decides = !event.text && events[1]?.type === 'approval'
      return (
        <div key={index} class="asked">
          {!decides && <Bubble from="user" name={event.user && personName(event.user)} text={event.text} />}
          <Attachments attachments={event.files} />
        </div>
      )
    }
    if (event.type === 'input') {
      return (
        <p key={index} class="cause quiet">
          <b>{causes[event.kind]}</b> {event.kind !== 'say' && <LongText text={event.text} />}
        </p>
      )
    }
    if (event.type === 'error') {
      return (
        <div key={index} class={event.input === undefined ? 'notice bad' : 'notice bad refused'}>
          <p>
            {event.message} <code>{event.code}</code>
          </p>
          {event.input !== undefined && (
            <dl>
              <dt>The model sent</dt>
              <dd>
                <pre>{inOrder(event.input) || 'Nothing'}</pre>
              </dd>
            </dl>
          )}
        </div>
      )
    }
    if (!('executionId' in event) || events.findIndex(about(event.executionId)) !== index) return undefined
    const execution = executions.get(event.executionId)
    const then = statusAfter(events.findLast(about(event.executionId)) ?? event)
    return (
      <ToolCall
        key={index}
        name={event.toolName}
        status={(actionsFor && turn.finished && execution?.status) || then}
        execution={execution}
        actionsFor={actionsFor}
        continued={(execution?.turn ?? turn.turn) < turn.turn}
      />
    )
  }
  const writing = turn.finished ? '' : unjournaled(liveText, events)
  const ending = endingOf(turn)
  return (
    <div class="conversation">
      {events.map(draw)}
      {writing && <Bubble from="agent" text={writing} />}
      <Attachments attachments={turn.attachments} />
      {turn.sources && <Sources sources={turn.sources} />}
      {ending && <span class="badge warn">{ending}</span>}
    </div>
  )
}

function unjournaled(liveText: string, events: JournalEvent[]): string {
  let rest = liveText.trim()
  for (const event of events) {
    const said = event.type === 'text' ? event.text.trim() : ''
    // The stream may be behind the journal, too.
    if (rest.startsWith(said) || said.startsWith(rest)) rest = rest.slice(said.length).trimStart()
  }
  return rest
}

function statusAfter(event: JournalEvent): Execution['status'] {
  if (event.type === 'toolEnd') return event.status
  if (event.type !== 'approval') return 'inFlight'
  return event.decision === 'requested' ? 'awaitingApproval' : event.decision === 'approved' ? 'pending' : 'denied'
}
