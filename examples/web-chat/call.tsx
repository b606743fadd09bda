import { getToolName, type DynamicToolUIPart, type ToolUIPart } from 'ai'
import type { ReactNode } from 'react'
import { waitsFor, type Approval, type EarlierCallData } from './api'
import type { DurableChat } from './durable-chat'
import { Fields, type Values } from './fields'

type CallPart = ToolUIPart | DynamicToolUIPart

const WAITS: Record<string, string> = {
  approval: 'Waiting for approval',
  operation: 'Waiting for the result',
  signIn: 'Waiting for a sign-in',
}

const STATES: Partial<Record<CallPart['state'], string>> = {
  'approval-requested': 'Needs your approval',
  'approval-responded': 'Running',
  'output-available': 'Done',
  'output-error': 'Failed',
  'output-denied': 'Denied',
}

function statusOf(part: CallPart, request?: Approval): string {
  if (request?.status === 'expired') return 'Expired, and not run'
  if (request?.status === 'withdrawn') return 'Withdrawn'
  // The host has yet to confirm the decision.
  if (request?.status === 'open' && part.state === 'approval-responded') return 'Sending your decision…'
  return WAITS[waitsFor(part) ?? ''] ?? STATES[part.state] ?? 'Running'
}

function shown(value: unknown): string {
  if (value === undefined || value === null) return 'nothing'
  return typeof value === 'string' ? value : JSON.stringify(value)
}

function Card(props: { name: string; status: string; input: unknown; children?: ReactNode }): ReactNode {
  const { name, status, input, children } = props
  return (
    <section className="call" aria-label={name}>
      <header>
        <strong>{name}</strong> <small>{status}</small>
      </header>
      <dl>
        {Object.entries(typeof input === 'object' ? (input ?? {}) : { input }).map(([field, value]) => (
          <div key={field}>
            <dt>{field}</dt>
            <dd>{shown(value)}</dd>
          </div>
        ))}
      </dl>
      {children}
    </section>
  )
}

export function Call(props: { chat: DurableChat; part: CallPart; request?: Approval; busy: boolean }): ReactNode {
  const { chat, part, request, busy } = props
  const { requestId = '', status, asksOthers, decidedBy, reason, fields = [], edits } = request ?? {}

  // The SDK's own decision has no place for changed values, or for the revision that an earlier change has made.
  async function approve(values: Values): ReturnType<DurableChat['answer']> {
    if (edits || Object.keys(values).length > 0) return chat.answer(requestId, { approved: true, input: values })
    await chat.decide(part.toolCallId, true)
  }

  return (
    <Card name={part.title ?? getToolName(part)} status={statusOf(part, request)} input={part.input}>
      {edits?.map(({ by = 'An approver', field, from, to }, index) => (
        <p key={index}>
          {by} changed {field} from {shown(from)} to {shown(to)}.
        </p>
      ))}
      {asksOthers && decidedBy && <p>{`${decidedBy} ${status} this.`}</p>}
      {reason && <p>Reason: {reason}</p>}
      {part.errorText && status !== 'withdrawn' && <p className="problem">{part.errorText}</p>}
      {part.state === 'approval-requested' && (
        <>
          {part.approval.requestReason && <p>{part.approval.requestReason}</p>}
          <Fields key={requestId} fields={fields} onlyChanged submit={approve}>
            <button className="primary" disabled={busy}>
              Approve
            </button>
            <button type="button" disabled={busy} onClick={() => void chat.decide(part.toolCallId, false)}>
              Deny
            </button>
          </Fields>
        </>
      )}
      {status === 'open' && asksOthers && (
        <footer>
          <button onClick={() => void chat.answer(requestId, { withdrawn: true })}>Withdraw</button>
        </footer>
      )}
    </Card>
  )
}

const EARLIER: Record<string, string> = { completed: 'Done', failed: 'Failed', unknown: 'Outcome unknown' }

export function EarlierCall({ toolName, title, input, status }: EarlierCallData): ReactNode {
  return (
    <Card name={title ?? toolName} status={EARLIER[status] ?? 'Under way'} input={input}>
      <p>This call belongs to an answer that was replaced. Whatever it did has not been undone.</p>
    </Card>
  )
}
