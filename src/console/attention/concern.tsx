import type { ComponentChildren, VNode } from 'preact'
import { mayOperate, serves } from '../account/site'
import type { Concern, Thread } from '../api/shapes'
import { change, threadPath } from '../api/threads'
import { Attachments } from '../content/attachments'
import { Markdown } from '../content/markdown'
import { count, isTask, personName, threadName } from '../format'
import { ActionButton, DialogButton } from '../parts/actions'
import { SteadyList } from '../parts/steady-list'
import { Json, Time, type Tone } from '../parts/values'
import { taskLink, threadLink } from '../place'
import { sendAgain } from './send-again'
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

/** A concern that has left the list may be back soon, as a reply is that the channel refuses again. */
const GONE = 'No longer listed'

export function Concerns({ items, named }: { items: Item[]; named?: boolean }): VNode {
  const draw = ({ thread, concern }: Item, gone: boolean): VNode => {
    const [kind, tone] = kinds[concern.kind]
    const { label = kind, text, detail, actions } = describe(thread.id, concern)
    return (
      <section class={gone ? 'card gone' : 'card'} tabIndex={-1}>
        {named && (
          <header class="card-head">
            <h2>
              <a href={(isTask(thread) && serves('tasks') ? taskLink : threadLink)(thread.id)}>{threadName(thread)}</a>
            </h2>
            <span class="quiet">{thread.channelId}</span>
            <code class="clipped quiet">{thread.conversationId ?? thread.id}</code>
          </header>
        )}
        <article class="concern" aria-label={gone ? GONE : label}>
          <div>
            <header>
              <span class={`badge ${gone ? 'plain' : tone}`}>{gone ? GONE : label}</span>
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
          retry={{ label: 'Send again', act: () => sendAgain(threadId, concern.turn, concern.replyId) }}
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
    const path = threadPath(threadId, 'turns', concern.turn, 'unanswered')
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
          path={path}
          retry={runAgain(path, 'The turn is queued again.')}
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
    const path = threadPath(threadId, 'turns', concern.turn, 'after-turn')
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
          path={path}
          retry={runAgain(path, 'The hook is queued again.')}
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
    detail: execution.input === null ? undefined : <Json value={execution.input} />,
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
  retry: { label: string; act: () => Promise<string> }
  drop: { label: string; title: string; confirm: string; warning: string; done: string }
}

function runAgain(path: string, done: string): Choices['retry'] {
  return { label: 'Run again', act: () => change('POST', `${path}/retry`).then(() => done) }
}

function RetryOrDrop({ path, retry, drop }: Choices & { path: string }): VNode {
  return (
    <div class="actions">
      <ActionButton primary act={retry.act}>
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
