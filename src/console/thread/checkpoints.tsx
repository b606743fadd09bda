import type { VNode } from 'preact'
import { useCallback, useMemo, useState } from 'preact/hooks'
import type { Checkpoint, Page } from '../api/shapes'
import { getPage, threadPath } from '../api/threads'
import { count, jsonText } from '../format'
import { Paged } from '../parts/paged'
import { Empty } from '../parts/states'
import { Json, LongText, Time } from '../parts/values'
import { threadLink } from '../place'
import { differences, type Difference } from './state-diff'

interface Compared {
  checkpoint: Checkpoint
  before?: Checkpoint
}

const mostDifferences = 200

async function loadCompared(threadId: string, cursor?: string): Promise<Page<Compared>> {
  const read = (limit: number, from?: string): Promise<Page<Checkpoint>> =>
    getPage(threadPath(threadId, 'checkpoints'), { order: 'desc', limit, cursor: from })
  const page = await read(10, cursor)
  // The oldest on this page is compared with the newest on the next.
  const all = page.cursor ? [...page.items, ...(await read(1, page.cursor)).items] : page.items
  return { ...page, items: page.items.map((checkpoint, index) => ({ checkpoint, before: all[index + 1] })) }
}

export function Checkpoints({
  threadId,
  revision,
  turn,
}: {
  threadId: string
  revision: number
  turn?: number
}): VNode {
  // A cursor here is the number of the turn to begin with.
  const load = useCallback((cursor = turn?.toString()) => loadCompared(threadId, cursor), [threadId, turn])
  const empty = (
    <Empty icon="keep" title="No checkpoints">
      Each finished turn leaves one.
    </Empty>
  )
  return (
    <Paged load={load} revision={revision} empty={empty}>
      {(items) => (
        <>
          {turn && (
            <p class="quiet">
              {items.some(({ checkpoint }) => checkpoint.id === `${turn}`)
                ? `From turn ${turn} back.`
                : `Turn ${turn}’s checkpoint is not on this page. It may have expired or been deleted.`}{' '}
              <a href={`${threadLink(threadId)}/checkpoints`}>Show the newest</a>
            </p>
          )}
          {items.map((item, index) => (
            <CheckpointCard key={item.checkpoint.id} {...item} first={index === 0} />
          ))}
        </>
      )}
    </Paged>
  )
}

function CheckpointCard({ checkpoint, before, first }: Compared & { first: boolean }): VNode {
  const [open, setOpen] = useState(first)
  const state = checkpoint.state ?? {}
  const changed = useMemo(() => differences(before?.state ?? {}, state), [before, checkpoint])
  return (
    <section class="card" aria-label={`Checkpoint ${checkpoint.id}`}>
      <header class="card-head">
        <h2>Checkpoint {checkpoint.id}</h2>
        <span class="quiet">
          <Time time={checkpoint.time} />
        </span>
        {checkpoint.blocked && <span class="badge bad">Blocked: needs {checkpoint.missingTypes.join(', ')}</span>}
        <span class="totals quiet">
          {before
            ? `${changed.length ? count(changed.length, 'change') : 'No change'} since ${before.id}`
            : 'The oldest one kept'}
        </span>
        <button class="link" aria-expanded={open} onClick={() => setOpen(!open)}>
          {open ? 'Hide state' : 'Show state'}
        </button>
      </header>
      {before && changed.length > 0 && <Changes changed={changed} />}
      {open && (
        <div class="card-body">
          <Json value={state} />
        </div>
      )}
    </section>
  )
}

export function Changes({ changed }: { changed: Difference[] }): VNode {
  return (
    <ul class="card-body changes" aria-label="Changes">
      {changed.slice(0, mostDifferences).map(({ path, before, after }) => (
        <li key={path}>
          <code>{path}</code>
          <span>
            {before !== undefined && (
              <del>
                − <LongText text={jsonText(before)} />
              </del>
            )}{' '}
            {after !== undefined && (
              <ins>
                + <LongText text={jsonText(after)} />
              </ins>
            )}
          </span>
        </li>
      ))}
      {changed.length > mostDifferences && <li class="quiet">and {changed.length - mostDifferences} more</li>}
    </ul>
  )
}
