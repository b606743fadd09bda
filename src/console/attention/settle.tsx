import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { mayOperate, site } from '../account/site'
import type { Answer, Execution } from '../api/shapes'
import { change, threadPath } from '../api/threads'
import { ActionButton, DialogButton } from '../parts/actions'
import { Json } from '../parts/values'

interface Props {
  threadId: string
  execution: Execution
}

/** The buttons that settle an execution, if an operator can. */
export function Settle(props: Props): VNode | null {
  const { status, childThreadId } = props.execution
  if (!mayOperate()) return null
  if (status === 'awaitingApproval') return <Decide {...props} />
  return status === 'unknown' || (status === 'waiting' && !childThreadId) ? <Resolve {...props} /> : null
}

/** Where nobody was asked, an operator may. Otherwise only someone who was, and has not yet. */
export function mayApprove({ requestedBy, approval }: Execution): boolean {
  const { approvers, threadId, selfApproval, approvedBy } = approval ?? {}
  if (!requestedBy && !approvers && !threadId) return true
  const me = site.value.account?.id
  if (!me || threadId || approvedBy?.some(({ id }) => id === me)) return false
  if (requestedBy?.id === me && selfApproval === false) return false
  return approvers ? approvers.some((id) => id.toLowerCase() === me.toLowerCase()) : requestedBy?.id === me
}

function Decide({ threadId, execution }: Props): VNode {
  const decide = (approved: boolean) => async (): Promise<string> => {
    const path = threadPath(threadId, 'executions', execution.id, 'decide')
    const { changed } = await change<Answer<'decideExecution'>>('POST', path, { body: { approved } })
    if (!changed) return `${execution.toolName} was already decided, or had expired. Nothing changed.`
    return `${approved ? 'Approved' : 'Denied'} ${execution.toolName}.`
  }
  return (
    <div class="actions">
      {mayApprove(execution) && (
        <ActionButton primary act={decide(true)}>
          Approve
        </ActionButton>
      )}
      <ActionButton act={decide(false)}>Deny</ActionButton>
      {!mayApprove(execution) && <span class="quiet">Only those who were asked can approve, in their own chat.</span>}
    </div>
  )
}

const outcomes = {
  result: { label: 'It took effect', hint: 'The agent gets the result you enter.', confirm: 'Record result' },
  error: { label: 'It did not take effect', hint: 'The agent hears that it failed.', confirm: 'Record failure' },
  retry: { label: 'Run it again', hint: 'If it did take effect, this may do it twice.', confirm: 'Run again' },
}
type Outcome = keyof typeof outcomes

function resolution(outcome: Outcome, text: string): object {
  if (outcome === 'retry') return { retry: true }
  if (!text) throw new Error('Say what happened. The agent passes it on.')
  if (outcome === 'error' || !/^[{[]/.test(text)) return { [outcome]: text }
  try {
    return { result: JSON.parse(text) as unknown }
  } catch (cause) {
    throw new Error(`The result begins like JSON but is not: ${(cause as Error).message}`, { cause })
  }
}

function Resolve({ threadId, execution }: Props): VNode {
  const [outcome, setOutcome] = useState<Outcome>('result')
  const [text, setText] = useState('')
  const unknown = execution.status === 'unknown'
  const offered: Outcome[] = unknown ? ['result', 'error', 'retry'] : ['result', 'error']
  const resolve = async (): Promise<string> => {
    await change('POST', threadPath(threadId, 'executions', execution.id, 'resolve'), {
      body: resolution(outcome, text.trim()),
    })
    return outcome === 'retry' ? `${execution.toolName} will run again.` : `Resolved ${execution.toolName}.`
  }
  return (
    <div class="actions">
      <DialogButton
        label="Resolve…"
        primary={unknown}
        title={`What became of ${execution.toolName}?`}
        confirm={outcomes[outcome].confirm}
        act={resolve}
      >
        <p class="quiet">
          Check in the system that the tool calls. Its idempotency key was <code>{execution.id}</code>.
        </p>
        <Json value={execution.input} />
        <div class="choices" role="radiogroup" aria-label="Outcome">
          {offered.map((choice) => (
            <label key={choice}>
              <input type="radio" name="outcome" checked={choice === outcome} onChange={() => setOutcome(choice)} />
              <span>
                <b>{outcomes[choice].label}</b> <span class="quiet">{outcomes[choice].hint}</span>
              </span>
            </label>
          ))}
        </div>
        {outcome !== 'retry' && (
          <label>
            {outcome === 'result' ? 'Result, as text or a JSON object' : 'Reason'}
            <textarea rows={3} required value={text} onInput={(event) => setText(event.currentTarget.value)} />
          </label>
        )}
      </DialogButton>
    </div>
  )
}
