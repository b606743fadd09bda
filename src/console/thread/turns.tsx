import { Fragment, type ComponentChildren, type VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import type { Turn } from '../api/shapes'
import { duration, tokens } from '../format'
import { ActionButton } from '../parts/actions'
import { Empty } from '../parts/states'
import { Status, Time } from '../parts/values'
import { threadLink } from '../place'
import { Conversation } from './conversation'
import { RunAgain } from './run-again'
import { Timeline } from './timeline'
import type { ThreadWatch, Watched } from './watch'

export function Turns({ watch, wanted }: { watch: ThreadWatch; wanted?: number }): VNode {
  const { thread, turns, executions, earlier } = watch.value
  const loadEarlier = <ActionButton act={() => watch.loadEarlier()}>Show earlier turns</ActionButton>
  const newestFirst = turns.toReversed()
  // A linked turn is loaded ahead of those between.
  const unloadedBelow = earlier && newestFirst.find(({ turn }, index) => turn - 1 !== newestFirst[index + 1]?.turn)
  return (
    <>
      {wanted && !turns.some(({ turn }) => turn === wanted) && (
        <p class="notice warn">Turn {wanted} is not in the journal. It may have expired.</p>
      )}
      {turns.length === 0 && (
        <Empty icon="threads" title="The journal is empty">
          No turn has begun yet, or all have expired. History shows what the agent remembers.
        </Empty>
      )}
      {newestFirst.map((turn, index) => {
        const [from, to] = [(newestFirst[index + 1]?.turn ?? 0) + 1, turn.turn - 1]
        return (
          <Fragment key={turn.turn}>
            <TurnCard threadId={watch.id} turn={turn} executions={executions} wanted={turn.turn === wanted}>
              {thread && <RunAgain thread={thread} turn={turn} />}
            </TurnCard>
            {from <= to && (
              <div class="pager gap quiet">
                {from === to ? `Turn ${to} is` : `Turns ${from} to ${to} are`}{' '}
                {earlier ? 'skipped here' : 'no longer in the journal'}
                {turn === unloadedBelow && loadEarlier}
              </div>
            )}
          </Fragment>
        )
      })}
    </>
  )
}

function TurnCard(props: {
  threadId: string
  turn: Turn
  executions: Watched['executions']
  wanted: boolean
  children: ComponentChildren
}): VNode {
  const { turn, wanted } = props
  const card = useRef<HTMLElement>(null)
  useEffect(() => void (wanted && card.current?.scrollIntoView()), [wanted])

  const { version, model } = turn.provenance ?? {}
  const began = turn.events[0]?.time
  const last = turn.events.at(-1)
  const end = last?.event.type === 'turnEnd' ? { ...last.event, time: last.time } : undefined
  return (
    <section ref={card} class="card turn" aria-label={`Turn ${turn.turn}`} aria-current={wanted}>
      <header class="card-head">
        <h2>Turn {turn.turn}</h2>
        <span class="quiet">{began && <Time time={began} />}</span>
        {!turn.finished && <Status status="running" />}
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
        {turn.finished && <a href={`${threadLink(props.threadId)}/checkpoints?turn=${turn.turn}`}>Checkpoint</a>}
      </header>
      <Conversation turn={turn} executions={props.executions} />
      <Timeline turn={turn} />
      {props.children}
    </section>
  )
}
