import type { VNode } from 'preact'
import { useCallback } from 'preact/hooks'
import { site } from '../account/site'
import type { OpenRequest } from '../api/shapes'
import { getPage } from '../api/threads'
import { Icon } from '../parts/icon'
import { Paged } from '../parts/paged'
import { Empty } from '../parts/states'
import { SteadyList } from '../parts/steady-list'
import { linkWith } from '../place'
import { RequestCard } from './request'

export function RequestsView(props: { actingAs?: string }): VNode {
  // Only the local host serves requests without sign-in.
  const isLocal = !site.value.account
  const actingAs = isLocal ? props.actingAs : undefined
  const whom = isLocal ? (actingAs ?? 'anyone') : 'you'
  const load = useCallback(() => getPage<OpenRequest>('requests', { user: actingAs }), [actingAs])
  const empty = (
    <Empty icon="check" title={`Nothing waits for ${whom}`}>
      A request that was put to a group is answered on its card in that group, and is not listed here.
    </Empty>
  )
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>Requests</h1>
          <p class="quiet">
            The approvals and forms that wait for {whom}, oldest first.{' '}
            {actingAs && <a href="#/requests">Show everyone’s</a>}
          </p>
        </div>
        {isLocal && <ActAs key={actingAs} actingAs={actingAs} />}
      </header>
      <Paged load={load} empty={empty}>
        {(requests) => (
          <SteadyList items={requests} keyOf={({ id }) => id}>
            {(request, gone) => <RequestCard {...{ request, actingAs, gone }} />}
          </SteadyList>
        )}
      </Paged>
    </div>
  )
}

function ActAs({ actingAs }: { actingAs?: string }): VNode {
  const choose = (event: Event): void => {
    event.preventDefault()
    const id = (new FormData(event.currentTarget as HTMLFormElement).get('as') as string).trim()
    location.hash = linkWith('as', id ? [id] : [])
  }
  const label = 'The id of a person to act as'
  return (
    <form class="search" onSubmit={choose}>
      <Icon name="person" />
      <input name="as" defaultValue={actingAs} aria-label={label} placeholder={label} spellcheck={false} />
      <button>Act as</button>
    </form>
  )
}
