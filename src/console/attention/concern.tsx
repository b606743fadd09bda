import type { ComponentChildren, VNode } from 'preact'
import { mayOperate } from '../account/site'
import type { Concern, Thread } from '../api/shapes'
import { change, threadPath } from '../api/threads'
import { Attachments } from '../content/attachments'
import { Markdown } from '../content/markdown'
import { count, personName, threadName } from '../format'
import { ActionButton, DialogButton } from '../parts/actions'
import { SteadyList } from '../parts/steady-list'
import { Json, Time, type Tone } from '../parts/values'
import { threadLink } from '../place'
import { Settle } from './settle'
import { BlockageText, Unblock } from './unblock'

/** The most urgent first, as the API orders threads. */
const kinds: Record<Concern['kind'], [string, Tone]> = {
  blockedCheckpoint: ['Blocked checkpoint', 'bad'],
  stuckTask: ['Stuck task', 'bad'],
  unknownExecution: ['Unknown execution', 'bad'],
  undeliveredReply: ['Undelivered reply', 'bad'],
  unansweredTurn: ['Unanswered turn', 'bad'],
  failingAfterTurn: ['Failing afterTurn', 'warn'],
  overdueOperation: ['Overdue operation', 'warn'],
  waitingApproval: ['Waiting approval', 'warn'],
}

interface Item {
  thread: Thread
  concern: Concern
}

const rank = ({ concern }: Item): number => Object.keys(kinds).indexOf(concern.kind)
const byUrgency = (a: Item, b: Item): number =>
  rank(a) - rank(b) || Date.parse(a.concern.since) - Date.parse(b.concern.since)
const keyOf = ({ thread, concern }: Item): string =>
  `${thread.id} ${concern.kind} ${'execution' in concern ? concern.execution.id : 'replyId' in concern ? concern.replyId : concern.kind === 'unansweredTurn' ? concern.turn : ''}`

export function Concerns({ items, named }: { items: Item[]; named?: boolean }): VNode {
  const draw = ({ thread, concern }: Item, settled: boolean): VNode => {
    const [kind, tone] = kinds[concern.kind]
    const { label = kind, text, detail, actions } = describe(thread.id, concern)
    return (
      <section class={settled ? 'card settled' : 'card'} tabIndex={-1}>
        {named && (
          <header class="card-head">
            <h2>
              <a href={threadLink(thread.id)}>{threadName(thread)}</a>
            </h2>
            <span class="quiet">{thread.channelId}</span>
            <code class="clipped quiet">{thread.conversationId ?? thread.id}</code>
          </header>
        )}
        <article class="concern" aria-label={settled ? 'Settled' : label}>
          <div>
            <header>
              <span class={`badge ${settled ? 'good' : tone}`}>{settled ? 'Settled' : label}</span>
              <span class="quiet">
                <Time time={concern.since} />
              </span>
            </header>
            <p>{text}</p>
            {detail}
          </div>
          {mayOperate() && actions}
        </article>
      </section>
    )
  }
  return (
    <SteadyList items={items.toSorted(byUrgency)} keyOf={keyOf}>
      {draw}
    </SteadyList>
  )
}

interface Description {
  label?: string
  text: ComponentChildren
  detail?: VNode
  actions?: VNode
}

function describe(threadId: string, concern: Concern): Description {
  if (concern.kind === 'blockedCheckpoint') {
    return {
      label: concern.heldBy.includes('checkpoint') ? undefined : 'Blocked turn',
      text: <BlockageText blockage={concern} />,
      actions: <Unblock threadId={threadId} blockage={concern} />,
    }
  }
  if (concern.kind === 'undeliveredReply') {
    return {
      text: (
        <>
          A reply from <a href={threadLink(threadId, concern.turn)}>turn {concern.turn}</a> did not reach the channel:{' '}
          {concern.reason}
        </>
      ),
      detail: (
        <div class="quoted">
          {concern.text && <Markdown text={concern.text} />}
          <Attachments attachments={concern.attachments} />
        </div>
      ),
      actions: (
        <RetryOrDrop
          path={threadPath(threadId, 'replies', concern.replyId)}
          retry={{ label: 'Send again', done: 'The reply is queued again.' }}
          drop={{
            label: 'Dismiss…',
            title: 'Dismiss this reply?',
            confirm: 'Dismiss reply',
            warning: 'It will never be sent. Its text stays in the turn’s journal.',
            done: 'Dismissed the reply.',
          }}
        />
      ),
    }
  }
  if (concern.kind === 'stuckTask') {
    return { text: <>{concern.problem} The task goes on by itself under a build that fits it.</> }
  }
  if (concern.kind === 'unansweredTurn') {
    return {
      text: (
        <>
          <a href={threadLink(threadId, concern.turn)}>Turn {concern.turn}</a> failed, because{' '}
          {concern.reason === 'model' ? 'the model stayed down' : 'the budget stayed used up'} for as long as it could
          wait.
        </>
      ),
      detail: <p class="quoted">{concern.text}</p>,
      actions: (
        <RetryOrDrop
          path={threadPath(threadId, 'turns', concern.turn, 'unanswered')}
          retry={{ label: 'Run again', done: 'The turn will run again.' }}
          drop={{
            label: 'Dismiss…',
            title: `Leave turn ${concern.turn} unanswered?`,
            confirm: 'Dismiss turn',
            warning: 'It will not run again. Its input stays in the turn’s journal.',
            done: 'Dismissed the turn.',
          }}
        />
      ),
    }
  }
  if (concern.kind === 'failingAfterTurn') {
    return {
      text: (
        <>
          The hook has failed {count(concern.attempts, 'time')} for{' '}
          <a href={threadLink(threadId, concern.turn)}>turn {concern.turn}</a>, and holds up its calls for later turns:{' '}
          {concern.reason}
        </>
      ),
      actions: (
        <RetryOrDrop
          path={threadPath(threadId, 'turns', concern.turn, 'after-turn')}
          retry={{ label: 'Run again', done: 'The hook will run again.' }}
          drop={{
            label: 'Skip…',
            title: `Skip the hook for turn ${concern.turn}?`,
            confirm: 'Skip hook',
            warning: 'It never gets this turn, and goes on with the next.',
            done: 'Skipped the hook.',
          }}
        />
      ),
    }
  }
  const { execution } = concern
  const { requestedBy, approval } = execution
  const stories = {
    unknownExecution: 'was interrupted. It may or may not have taken effect.',
    overdueOperation: 'handed its work to another system, which has not reported back.',
    waitingApproval: (
      <>
        {requestedBy ? `was requested by ${personName(requestedBy)}` : 'needs a decision'}.{' '}
        {approval && (
          <>
            The request expires <Time time={approval.expiresAt} />.
          </>
        )}
      </>
    ),
  }
  return {
    detail: <Json value={execution.input} />,
    text: (
      <>
        <b>{execution.displayName ?? execution.toolName}</b> {stories[concern.kind]}
      </>
    ),
    actions: <Settle threadId={threadId} execution={execution} />,
  }
}

/** The words of the two buttons for work that has been given up. */
interface Choices {
  retry: { label: string; done: string }
  drop: { label: string; title: string; confirm: string; warning: string; done: string }
}

function RetryOrDrop({ path, retry, drop }: Choices & { path: string }): VNode {
  return (
    <div class="actions">
      <ActionButton primary act={() => change('POST', `${path}/retry`).then(() => retry.done)}>
        {retry.label}
      </ActionButton>
      <DialogButton
        label={drop.label}
        title={drop.title}
        confirm={drop.confirm}
        danger
        act={() => change('DELETE', path).then(() => drop.done)}
      >
        <p>{drop.warning}</p>
      </DialogButton>
    </div>
  )
}
