import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { mayOperate, site } from '../account/site'
import type { Answer, Execution } from '../api/shapes'
import { change, threadPath } from '../api/threads'
import { beginsLikeJson, withTypedJson } from '../api/typed-json'
import { ActionButton, Dialog, openDialog } from '../parts/actions'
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
  if (status !== 'unknown' && (status !== 'waiting' || childThreadId)) return null
  return (
    <div class="actions">
      <button class={status === 'unknown' ? 'primary' : undefined} onClick={() => openDialog(<Resolve {...props} />)}>
        Resolve…
      </button>
    </div>
  )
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
    const { changed } = await change<Answer<'decideExecution'>>('POST', path, {
      body: { approved, revision: execution.edits?.length },
    })
    if (!changed) return `${execution.toolName} was already decided, had been edited, or had expired. Nothing changed.`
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
      {!mayApprove(execution) && <span class="quiet">Only those who were asked can approve.</span>}
    </div>
  )
}

const outcomes = {
  result: {
    label: 'It took effect',
    hint: 'The work goes on with the result that you enter.',
    confirm: 'Record result',
  },
  error: {
    label: 'It did not take effect',
    hint: 'It counts as failed, for the reason that you enter.',
    confirm: 'Record failure',
  },
  retry: { label: 'Run it again', hint: 'If it did take effect, this may do it twice.', confirm: 'Run again' },
}
type Outcome = keyof typeof outcomes

/** The API refuses it if the execution has changed since it was shown. */
function resolution({ updatedAt: ifUpdatedAt }: Execution, outcome: Outcome, text: string): object | string {
  if (outcome === 'retry') return { ifUpdatedAt, retry: true }
  if (!text) throw new Error('Say what happened.')
  const isJson = outcome === 'result' && beginsLikeJson(text)
  return isJson ? withTypedJson({ ifUpdatedAt }, 'result', text) : { ifUpdatedAt, [outcome]: text }
}

function Resolve({ threadId, execution }: Props): VNode {
  const [outcome, setOutcome] = useState<Outcome>('result')
  const [text, setText] = useState('')
  const unknown = execution.status === 'unknown'
  const offered: Outcome[] = unknown ? ['result', 'error', 'retry'] : ['result', 'error']
  const resolve = async (): Promise<string> => {
    await change('POST', threadPath(threadId, 'executions', execution.id, 'resolve'), {
      body: resolution(execution, outcome, text.trim()),
    })
    return outcome === 'retry' ? `${execution.toolName} is queued to run again.` : `Resolved ${execution.toolName}.`
  }
  return (
    <Dialog title={`What became of ${execution.toolName}?`} confirm={outcomes[outcome].confirm} act={resolve}>
      <p class="quiet">
        Check in the system that it calls. Its idempotency key was <code>{execution.id}</code>.
      </p>
      {execution.input !== null && <Json value={execution.input} />}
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
    </Dialog>
  )
}
