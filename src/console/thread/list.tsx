import type { VNode } from 'preact'
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks'
import type { Thread } from '../api/shapes'
import { referenceIn, threadSearch } from '../api/threads'
import { threadName } from '../format'
import { Icon } from '../parts/icon'
import { Paged } from '../parts/paged'
import { Empty } from '../parts/states'
import { ThreadStatus, Time } from '../parts/values'
import { filterBy, threadLink } from '../place'
import { Store } from '../store'

const statuses = { idle: 'Idle', running: 'Running', delayed: 'Delayed', waiting: 'Waiting', trouble: 'In trouble' }
const find = filterBy('threads')

/** The search and page that a thread's link back leads to. */
export const lastList = new Store('#/threads')

export function ThreadList({ search, status }: { search: string; status?: string }): VNode {
  const load = useMemo(() => threadSearch(search, status), [search, status])
  useLayoutEffect(() => lastList.set(location.hash))
  const empty =
    search || status ? (
      <Empty icon="search" title="No thread matches">
        Search takes the start of any word of a name or title, or a whole id. <a href="#/threads">Show all threads</a>
      </Empty>
    ) : (
      <Empty icon="threads" title="No threads yet">
        Each conversation with the agent is a thread. <a href="#/chat">Start one in Chat</a>
      </Empty>
    )
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>Threads</h1>
          <p class="quiet">Every conversation, most recently active first.</p>
        </div>
        <form class="search" role="search" onSubmit={find}>
          <Icon name="search" />
          <SearchBox search={search} />
          <select name="status" aria-label="Status" value={status ?? ''} onChange={find}>
            <option value="">Any status</option>
            {Object.entries(statuses).map(([value, label]) => (
              <option value={value}>{label}</option>
            ))}
          </select>
          <button>Find</button>
        </form>
      </header>
      <Paged load={load} empty={empty}>
        {(threads) => <Table threads={threads} turn={referenceIn(search)?.turn} />}
      </Paged>
    </div>
  )
}

// Drawn only when the search changes, so that a redraw leaves alone what is being typed.
function SearchBox({ search }: { search: string }): VNode {
  const label = 'Name, group, id or failure reference'
  return useMemo(
    () => <input name="q" type="search" value={search} aria-label={label} placeholder={label} spellcheck={false} />,
    [search],
  )
}

/** Under the pointer it takes no reading that would move a row, so its order still agrees with its times. */
function Table({ threads: fresh, turn }: { threads: Thread[]; turn?: number }): VNode {
  const card = useRef<HTMLDivElement>(null)
  const shown = useRef(fresh)
  const [, redraw] = useState({})
  const held = shown.current.some(({ id }, row) => id !== fresh[row]?.id) && card.current?.matches(':hover')
  if (!held) shown.current = fresh
  const threads = shown.current
  return (
    <div ref={card} class="card" onMouseLeave={() => setTimeout(() => redraw({}))}>
      <table class="threads">
        <thead>
          <tr>
            <th>Thread</th>
            <th class="wide-only">Channel</th>
            <th class="wide-only">Turns</th>
            <th>Last activity</th>
            <th>Status</th>
          </tr>
        </thead>
        <tbody>
          {threads.map((thread) => (
            <tr key={thread.id}>
              <td>
                <a class="clipped" href={threadLink(thread.id, turn)}>
                  {threadName(thread)}
                </a>
                <code class="clipped quiet">
                  <span class="narrow-only">{thread.channelId} </span>
                  {thread.conversationId ?? thread.id}
                </code>
              </td>
              <td class="wide-only">
                {thread.channelId}
                {thread.isGroup && <span class="quiet"> group</span>}
              </td>
              <td class="wide-only">{thread.turns.toLocaleString('en')}</td>
              <td>
                <Time time={thread.lastActivityAt} />
              </td>
              <td>
                <ThreadStatus thread={thread} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {held && <p class="toast">The order has changed. Move the pointer off the list to see it.</p>}
    </div>
  )
}
