import type { VNode } from 'preact'
import type { Attention, Page } from '../api/shapes'
import { getPage } from '../api/threads'
import { Paged } from '../parts/paged'
import { Empty } from '../parts/states'
import { Store } from '../store'
import { Concerns } from './concern'

/** For the navigation: the concerns on the first page, with a plus if more follow. */
export const attentionCount = new Store('')

export async function loadAttention(cursor?: string): Promise<Page<Attention>> {
  const page = await getPage<Attention>('threads/attention', { limit: 25, cursor })
  const total = page.items.reduce((sum, { concerns }) => sum + concerns.length, 0)
  if (!cursor) attentionCount.set(total ? `${total}${page.cursor ? '+' : ''}` : '')
  return page
}

export function AttentionView(): VNode {
  const empty = (
    <Empty icon="check" title="Nothing needs attention">
      Unknown executions, waiting approvals, overdue operations, blocked checkpoints and undelivered replies show up
      here.
    </Empty>
  )
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>Needs attention</h1>
          <p class="quiet">What the agent cannot settle alone: the most urgent first, then the oldest.</p>
        </div>
      </header>
      <Paged load={loadAttention} empty={empty}>
        {(items) => (
          <Concerns
            named
            items={items.flatMap(({ thread, concerns }) => concerns.map((concern) => ({ thread, concern })))}
          />
        )}
      </Paged>
    </div>
  )
}
