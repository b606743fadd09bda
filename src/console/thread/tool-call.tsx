import type { ComponentChildren, VNode } from 'preact'
import { useLayoutEffect, useState } from 'preact/hooks'
import type { Execution } from '../api/shapes'
import { personName } from '../format'
import { Json, LongText, Status } from '../parts/values'
import { threadLink } from '../place'

interface Props {
  name: string
  status: Execution['status']
  /** As it stands now. Null once it has expired. */
  execution?: Execution | null
  actionsFor?: (execution: Execution) => ComponentChildren
  /** An earlier turn made the call. Unmarked, it would look like a second one. */
  continued?: boolean
}

export function ToolCall({ name, status, execution, actionsFor, continued }: Props): VNode {
  const [open, setOpen] = useState(false)
  // Nobody should decide without seeing the arguments.
  const asks = actionsFor !== undefined && status === 'awaitingApproval' && execution?.status === status
  useLayoutEffect(() => void (asks && setOpen(true)), [asks])
  return (
    <div class="tool-call" role="group" aria-label={`Tool call ${name}`} tabIndex={-1}>
      <button class="tool-head" aria-expanded={open} onClick={() => setOpen(!open)}>
        <span class="clipped">
          <code>{name}</code> <small class="quiet">{continued ? 'the earlier call' : execution?.displayName}</small>
        </span>
        <Status status={status} />
      </button>
      {open && execution && <Facts execution={execution} shownStatus={status} />}
      {open && !execution && <p class="quiet">{execution === null ? 'Its record has expired.' : 'Loading…'}</p>}
      {execution?.childThreadId && (
        <p>
          <a href={threadLink(execution.childThreadId)}>Child thread</a>
        </p>
      )}
      {execution && actionsFor?.(execution)}
    </div>
  )
}

function Facts({ execution, shownStatus }: { execution: Execution; shownStatus: Execution['status'] }): VNode {
  const { input, result, error, operationId, requestedBy, approval, resolvedBy } = execution
  const decider = approval?.decidedBy ? ` by ${personName(approval.decidedBy)}` : ''
  const facts = {
    Summary: approval?.summary,
    Input: <Json value={input} />,
    'Since then': execution.status !== shownStatus && <Status status={execution.status} />,
    Result: result !== undefined && <Json value={result} />,
    Error: error && <LongText text={error} />,
    Operation: operationId && execution.status === 'waiting' && <code>{operationId}</code>,
    'Asked by': requestedBy && personName(requestedBy),
    'Approved by':
      approval?.approvalsNeeded &&
      `${approval.approvedBy?.map(personName).join(', ') || 'Nobody yet'} (${approval.approvalsNeeded} needed)`,
    Approval: approval?.decision && approval.decision + decider,
    'Settled by': resolvedBy === 'lateResult' ? 'a late result' : resolvedBy,
  }
  return (
    <dl>
      {Object.entries(facts).map(
        ([label, value]) =>
          value && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  )
}
