import { Fragment, type ComponentChildren, type VNode } from 'preact'
import type { Thread, Turn } from '../api/shapes'
import { duration, tokens } from '../format'
import { ActionButton } from '../parts/actions'
import { Empty } from '../parts/states'
import { Status, ThreadStatus, Time } from '../parts/values'
import { threadLink } from '../place'
import { Conversation } from './conversation'
import { useOpenTurn } from './open-turn'
import { RunAgain } from './run-again'
import { Timeline } from './timeline'
import type { ThreadWatch, Watched } from './watch'

export function Turns({ watch, wanted }: { watch: ThreadWatch; wanted?: number }): VNode {
  const { thread, turns, executions, unreadBefore } = watch.value
  const reached = useOpenTurn(watch, wanted)
  const newestFirst = turns.toReversed()
  return (
    <>
      {reached && wanted && !turns.some(({ turn }) => turn === wanted) && (
        <p class="notice warn">Turn {wanted} is not in the journal. It may have expired.</p>
      )}
      {turns.length === 0 && (
        <Empty icon="threads" title="The journal is empty">
          No turn has begun yet, or all have expired. History shows what the agent remembers.
        </Empty>
      )}
      {thread &&
        newestFirst.map((turn, index) => {
          const [from, to] = [(newestFirst[index + 1]?.turn ?? 0) + 1, turn.turn - 1]
          const isUnread = unreadBefore.has(turn.turn)
          return (
            <Fragment key={turn.turn}>
              <TurnCard thread={thread} turn={turn} executions={executions} wanted={turn.turn === wanted}>
                <RunAgain thread={thread} turn={turn} />
              </TurnCard>
              {from <= to && (
                <div class="pager gap quiet">
                  {from === to ? `Turn ${to} is` : `Turns ${from} to ${to} are`}{' '}
                  {isUnread ? 'skipped here' : 'no longer in the journal'}
                  {isUnread && <ActionButton act={() => watch.loadBefore(turn.turn)}>Show earlier turns</ActionButton>}
                </div>
              )}
            </Fragment>
          )
        })}
    </>
  )
}

function TurnCard(props: {
  thread: Thread
  turn: Turn
  executions: Watched['executions']
  wanted: boolean
  children: ComponentChildren
}): VNode {
  const { thread, turn, wanted } = props
  const { version, model } = turn.provenance ?? {}
  const began = turn.events[0]?.time
  const last = turn.events.at(-1)
  const end = last?.event.type === 'turnEnd' ? { ...last.event, time: last.time } : undefined
  return (
    <section
      class={turn.replacedBy ? 'card turn replaced' : 'card turn'}
      data-turn={turn.turn}
      tabIndex={-1}
      aria-label={`Turn ${turn.turn}`}
      aria-current={wanted}
    >
      <header class="card-head">
        <h2>Turn {turn.turn}</h2>
        <span class="quiet">{began && <Time time={began} />}</span>
        {!turn.finished && <ThreadStatus thread={{ ...thread, status: 'running' }} />}
        {turn.replacedBy && (
          <a class="badge warn" href={threadLink(thread.id, turn.replacedBy)}>
            Replaced by turn {turn.replacedBy}
          </a>
        )}
        {end?.status === 'failed' && <Status status="failed" />}
        {version && (
          <small class="quiet">
            Version <code>{version}</code>
          </small>
        )}
        {model && (
          <small class="quiet">
            Model <code>{model}</code>
          </small>
        )}
        {began && end && (
          <span class="totals quiet">
            {tokens(end.usage) && `Tokens: ${tokens(end.usage)} · `}
            {duration(Math.max(0, Date.parse(end.time) - Date.parse(began)))}
          </span>
        )}
        {turn.finished && <a href={`${threadLink(thread.id)}/checkpoints?turn=${turn.turn}`}>Checkpoint</a>}
      </header>
      <Conversation turn={turn} executions={props.executions} />
      <Timeline turn={turn} isHeld={thread.hold !== undefined} />
      {props.children}
    </section>
  )
}
