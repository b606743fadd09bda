import type { VNode } from 'preact'
import { ApiError } from '../api/request'
import { Failure } from '../parts/states'
import { Bubble } from '../thread/conversation'
import { draft, forget, sendAgain, type Outgoing } from './session'

/** A message that the journal does not show. One that failed stays until it is sent or taken back. */
export function Unsettled(props: { message: Outgoing; liveText?: string; lastTurn: number }): VNode {
  const { message, liveText, lastTurn } = props
  const { id, text, status, problem, responseId } = message
  const failed = problem && (status === 'broken' || status === 'refused')
  const edit = (): void => {
    draft.set([text, draft.value].filter(Boolean).join('\n'))
    forget(id)
  }
  return (
    <div class="conversation">
      {text && <Bubble from="user" text={text} />}
      {liveText && <Bubble from="agent" text={liveText} />}
      {failed && (
        <>
          <div class="actions asked">
            <span class="badge bad">
              {status === 'refused' ? 'Not sent' : responseId ? 'Not answered' : 'Not sent, or not confirmed'}
            </span>
            <button class="link" onClick={edit}>
              Edit
            </button>
          </div>
          <Failure error={new ApiError(problem.code, problem.message)} retry={() => sendAgain(message, lastTurn)} />
        </>
      )}
    </div>
  )
}
