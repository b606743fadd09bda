import type { VNode } from 'preact'
import { useCallback, useState } from 'preact/hooks'
import { download } from '../api/request'
import type { Answer, Thread } from '../api/shapes'
import { change, getPage } from '../api/threads'
import { count } from '../format'
import { ActionButton, DialogButton } from '../parts/actions'
import { Icon } from '../parts/icon'
import { Paged } from '../parts/paged'
import { Empty } from '../parts/states'
import { Time } from '../parts/values'
import { personLink, threadLink } from '../place'

/** An id is passed on as it was typed, since the API knows whether its spaces belong to it. */
export function PersonView({ id }: { id: string }): VNode {
  const find = (event: Event): void => {
    event.preventDefault()
    location.hash = personLink(new FormData(event.currentTarget as HTMLFormElement).get('id') as string)
  }
  const label = 'User id or Entra object id'
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>People</h1>
          <p class="quiet">Export or erase all that is stored about one person.</p>
        </div>
        <form key={id} class="search" role="search" onSubmit={find}>
          <Icon name="search" />
          <input name="id" defaultValue={id} required aria-label={label} placeholder={label} spellcheck={false} />
          <button>Find</button>
        </form>
      </header>
      {id.trim() ? (
        <Person key={id} userId={id} />
      ) : (
        <Empty icon="person" title="Enter a person’s id">
          If you know only their name, <a href="#/threads">find one of their threads</a> and follow the link under User.
        </Empty>
      )}
    </div>
  )
}

function describeErasure({ threads, data, records }: Answer<'eraseUser'>['erased']): string {
  if (threads + data + records === 0) return 'No thread, data or record was found under this id.'
  return `Erased ${count(threads, 'thread')}, ${count(data, 'item')} of data and ${count(records, 'record')}.`
}

function Person({ userId }: { userId: string }): VNode {
  const [name, setName] = useState<string>()
  const [outcome, setOutcome] = useState<string>()
  const load = useCallback(
    async (cursor?: string) => {
      const page = await getPage<Thread>('threads', { userId, limit: 25, cursor })
      setName(page.items.find(({ user }) => user?.name)?.user?.name)
      return page
    },
    [userId],
  )
  const body = { userId }
  const erase = async (): Promise<void> => {
    const { erased } = await change<Answer<'eraseUser'>>('POST', 'users/erase', { body, seconds: 120 })
    setOutcome(describeErasure(erased))
  }
  const who = (
    <>
      {name && <b>{name}</b>} <code>{userId}</code>
    </>
  )
  const none = <p class="quiet">No chat of their own is listed. Their tasks, data and usage may still be stored.</p>
  return (
    <>
      <section class="card concern" aria-label="Person" tabIndex={-1}>
        <div>
          <h2>{who}</h2>
          <p class="quiet">
            This covers their own chats and tasks, their memory and other data, their sign-ins and their usage, under
            every id that is known for them. What they wrote in a group stays in that group’s thread.
          </p>
        </div>
        <div class="actions">
          <ActionButton act={() => download(`person-${userId.trim()}.json`, 'users/export', { method: 'POST', body })}>
            Export
          </ActionButton>
          <DialogButton label="Erase…" title="Erase this person?" confirm="Erase person" danger act={erase}>
            <p>{who}</p>
            <p>
              All that is stored about them is deleted for good, and their running turns and tasks end without being
              undone. If the erasure is cut short, confirm again to finish it.
            </p>
          </DialogButton>
        </div>
      </section>
      {outcome && (
        <p class="notice plain" role="status">
          {outcome}
        </p>
      )}
      <Paged load={load} empty={none}>
        {(threads) => (
          <ol class="card records" aria-label="Their chats">
            {threads.map((thread) => (
              <li key={thread.id}>
                <span class="quiet">{thread.channelId}</span>
                <span>
                  <a href={threadLink(thread.id)}>
                    <code>{thread.conversationId ?? thread.id}</code>
                  </a>{' '}
                  <span class="quiet">
                    {count(thread.turns, 'turn')}, active <Time time={thread.lastActivityAt} />
                  </span>
                </span>
              </li>
            ))}
          </ol>
        )}
      </Paged>
    </>
  )
}
