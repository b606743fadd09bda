import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Execution, Task } from '../api/shapes'
import { count, duration, personName } from '../format'
import { Facts, Json, LongText, Status, useNow } from '../parts/values'
import { threadLink } from '../place'

const SHOWN_AT_FIRST = 100

type Kind = NonNullable<Execution['stepKind']> | 'tool'

const kinds: Record<Kind, { label: string; bar: string }> = {
  step: { label: 'Step', bar: 'tool' },
  tool: { label: 'Tool', bar: 'tool' },
  send: { label: 'Message', bar: 'delivery' },
  delegate: { label: 'Sub-agent', bar: 'model' },
  sleep: { label: 'Sleep', bar: 'wait' },
  waitFor: { label: 'Event', bar: 'wait' },
  ask: { label: 'Form', bar: 'wait' },
  undo: { label: 'Undo', bar: 'warn' },
}

/** `steps` are the oldest first. Nothing is known of an unknown step's end, so its bar ends where it was given up. */
export function Steps({ task, steps }: { task: Task; steps: Execution[] }): VNode {
  const [shown, setShown] = useState(SHOWN_AT_FIRST)
  const now = useNow(task.endedAt ? undefined : 1000)
  const from = Date.parse(task.startedAt)
  const endOf = ({ status, finishedAt, updatedAt }: Execution): number =>
    finishedAt || status === 'unknown' ? Date.parse(finishedAt ?? updatedAt) : now
  const length = steps.reduce((most, step) => Math.max(most, endOf(step) - from), 1)
  const percent = (time: number): number => Math.max(0, ((time - from) / length) * 100)
  return (
    <section class="card">
      <header class="card-head">
        <h2>Steps and waits</h2>
        {steps.length > shown && (
          <button class="link totals" onClick={() => setShown(shown * 4)}>
            Show more of {count(steps.length - shown, 'earlier step')}
          </button>
        )}
      </header>
      {steps.length === 0 && <p class="card-body quiet">The task has no steps{!task.endedAt && ' yet'}.</p>}
      <ol class="steps" aria-label="Timeline of the task">
        {steps.slice(-shown).map((step) => {
          const [began, ended] = [Date.parse(step.createdAt), endOf(step)]
          const left = percent(began)
          return (
            <Step key={step.id} step={step} ms={ended - began} left={left} width={Math.max(0, percent(ended) - left)} />
          )
        })}
      </ol>
    </section>
  )
}

/** A wait is stored as a call, whose statuses would mislead: a form is no approval, and a timeout no success. */
function StepStatus({ step: { stepKind, status, result, approval } }: { step: Execution }): VNode {
  const isWait = stepKind === 'sleep' || stepKind === 'waitFor' || stepKind === 'ask'
  if (!isWait) return <Status status={status} />
  if (status === 'awaitingApproval') return <Status status="waiting" />
  const timedOut =
    approval?.decision === 'expired' || (stepKind === 'waitFor' && status === 'completed' && result === undefined)
  if (timedOut) return <span class="badge warn">Timed out</span>
  return status === 'failed' || status === 'denied' ? (
    <span class="badge plain">Closed</span>
  ) : (
    <Status status={status} />
  )
}

function Step({ step, ms, left, width }: { step: Execution; ms: number; left: number; width: number }): VNode {
  const [open, setOpen] = useState(false)
  const { stepKind = 'tool', toolName, status } = step
  const { label, bar } = kinds[stepKind]
  const isBad = status === 'unknown' || (status === 'failed' && bar !== 'wait')
  return (
    <li>
      <button class="tool-head" aria-expanded={open} onClick={() => setOpen(!open)}>
        <span class="clipped">
          <small class="quiet kind">{label}</small> {stepKind === 'undo' ? toolName.replace(/^undo /, '') : toolName}
        </span>
        <span class="track">
          <i class={`bar ${isBad ? 'bad' : bar}`} style={{ left: `min(${left}%, 100% - 4px)`, width: `${width}%` }} />
        </span>
        <small class="quiet">{duration(Math.max(0, ms))}</small>
        <StepStatus step={step} />
      </button>
      {open && <Details step={step} />}
    </li>
  )
}

function Details({ step }: { step: Execution }): VNode {
  const { createdAt, finishedAt, input, result, error, approval, resolvedBy, operator, childThreadId } = step
  const facts = {
    Began: new Date(createdAt).toLocaleString(),
    Ended: finishedAt && new Date(finishedAt).toLocaleString(),
    'Asked of': approval?.approvers?.join(', '),
    Input: input !== null && <Json value={input} />,
    Result: result !== undefined && <Json value={result} />,
    Error: error && (
      <p class="problem">
        <LongText text={error} />
      </p>
    ),
    'Resolved by': resolvedBy === 'operator' && (operator ? personName(operator) : 'an operator'),
    Thread: childThreadId && <a href={threadLink(childThreadId)}>Open its thread</a>,
  }
  return <Facts facts={facts} />
}
