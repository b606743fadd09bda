import type { VNode } from 'preact'
import { mayOperate } from '../account/site'
import type { ThreadDetail, Turn } from '../api/shapes'
import { change, threadPath } from '../api/threads'
import { ActionButton, DialogButton } from '../parts/actions'
import { Time } from '../parts/values'

/** For a turn that is held, or has failed, and that the API would run again. */
export function RunAgain({ thread, turn: { turn, finished } }: { thread: ThreadDetail; turn: Turn }): VNode | null {
  const { id, hold, retryableTurns } = thread
  if (!retryableTurns.includes(turn)) return null
  const retry = (done: string) => () => change('POST', threadPath(id, 'turns', turn, 'retry')).then(() => done)
  if (!finished) {
    return (
      <footer class="actions">
        <p class="quiet">
          This turn is held for the {hold?.reason}. It tries again by itself {hold && <Time time={hold.retryAt} />}.
        </p>
        {mayOperate() && (
          <ActionButton act={retry(`Turn ${turn} is queued. If it still cannot run, it will be held again.`)}>
            Run again now
          </ActionButton>
        )}
      </footer>
    )
  }
  if (!mayOperate()) return null
  return (
    <footer class="actions">
      <p class="quiet">This turn failed. Once the cause is mended, it can run again.</p>
      <DialogButton
        label="Run again…"
        title={`Run turn ${turn} again?`}
        confirm="Run again"
        act={retry(`The input of turn ${turn} is queued again.`)}
      >
        <p>
          Its input gets a new turn, whose answer goes to the conversation. Steps that have run do not run again, and a
          tool that may have acted needs approval to act again.
        </p>
      </DialogButton>
    </footer>
  )
}
