import type { VNode } from 'preact'
import { useCallback } from 'preact/hooks'
import type { Blockage, Checkpoint } from '../api/shapes'
import { change, getPage, threadPath } from '../api/threads'
import { ActionButton, DialogButton } from '../parts/actions'
import { Loaded } from '../parts/loaded'
import { Changes } from '../thread/checkpoints'
import { differences } from '../thread/state-diff'

interface Props {
  threadId: string
  blockage: Blockage
}

export function BlockageText({
  blockage: { heldBy, checkpointId, turn, missingTypes },
}: Pick<Props, 'blockage'>): VNode {
  const types = <code>{missingTypes.join(', ')}</code>
  if (heldBy.length === 0)
    return <>This build registers {types} again. The thread goes on within a minute, or when you resume it.</>
  const names = {
    checkpoint: `checkpoint ${checkpointId}`,
    turn: `the interrupted turn ${turn}`,
    lateResult: 'a tool’s late result',
  }
  return (
    <>
      This build does not register {types}, which is in {heldBy.map((holder) => names[holder]).join(' and ')}.{' '}
      {checkpointId && !heldBy.includes('checkpoint') && `Checkpoint ${checkpointId} is healthy. `}
      No turn runs until you deploy a build that registers it, which loses nothing.
    </>
  )
}

/** The API names the repairs that would let the thread go on. No other is offered. */
export function Unblock({ threadId, blockage: { heldBy, checkpointId, repairs, fingerprint } }: Props): VNode {
  const { rollBack, discardChanges, resetState } = repairs
  const unblock = (repair: keyof typeof repairs) => async (): Promise<string> => {
    await change('POST', threadPath(threadId, 'unblock'), { body: { repair, shown: fingerprint } })
    return 'The thread will go on.'
  }
  return (
    <div class="actions">
      {heldBy.length === 0 && (
        <ActionButton
          primary
          act={() => change('POST', threadPath(threadId, 'resume')).then(() => 'The thread will go on.')}
        >
          Resume
        </ActionButton>
      )}
      {discardChanges && (
        <DialogButton
          label="Discard changes…"
          title="Discard the changes that hold this type?"
          confirm="Discard changes"
          danger
          act={unblock('discardChanges')}
        >
          <p>
            What those tool calls changed in the state is lost for good. Their effects and results stand, they do not
            run again, and no checkpoint is touched.
          </p>
        </DialogButton>
      )}
      {rollBack && (
        <DialogButton
          label="Roll back…"
          title={`Roll back to checkpoint ${rollBack.to}?`}
          confirm={rollBack.deletes.length > 1 ? 'Delete checkpoints' : 'Delete checkpoint'}
          danger
          act={unblock('rollBack')}
        >
          <p>
            This deletes checkpoint {rollBack.deletes.toReversed().join(', ')} for good. The history stays. The state
            loses:
          </p>
          <Loss threadId={threadId} back={rollBack.deletes.length} />
        </DialogButton>
      )}
      {resetState && (
        <DialogButton
          label="Reset state…"
          title="Reset this thread’s state?"
          confirm="Reset state"
          danger
          act={unblock('resetState')}
        >
          <p>
            This deletes every checkpoint up to {checkpointId} for good
            {heldBy.includes('turn') && ', and the interrupted turn’s changes'}. The history stays. The state loses:
          </p>
          <Loss threadId={threadId} />
        </DialogButton>
      )}
    </div>
  )
}

/** What going back by so many checkpoints would change, or going back to no state at all. */
function Loss({ threadId, back }: { threadId: string; back?: number }): VNode {
  const load = useCallback(async () => {
    const query = { order: 'desc', limit: (back ?? 0) + 1 }
    const { items } = await getPage<Checkpoint>(threadPath(threadId, 'checkpoints'), query)
    return differences(items[0]?.state ?? {}, (back && items[back]?.state) ?? {})
  }, [threadId, back])
  return <Loaded load={load}>{(changed) => <Changes changed={changed} />}</Loaded>
}
