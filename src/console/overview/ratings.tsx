import type { VNode } from 'preact'
import type { Page, Rating } from '../api/shapes'
import { getPage } from '../api/threads'
import { personName } from '../format'
import { Paged } from '../parts/paged'
import { Empty } from '../parts/states'
import { LongText, Time } from '../parts/values'
import { threadLink } from '../place'

const load = (cursor?: string): Promise<Page<Rating>> => getPage('threads/feedback', { limit: 25, cursor })

export function RatingsView(): VNode {
  const empty = (
    <Empty icon="chat" title="No ratings yet">
      People rate an answer with the thumbs below it in Teams.
    </Empty>
  )
  const draw = ({ threadId, turn, reaction, text, user, time }: Rating): VNode => (
    <li key={`${threadId} ${turn} ${user?.id}`}>
      <span>
        <span class={reaction === 'like' ? 'badge good' : 'badge bad'}>
          {reaction === 'like' ? 'Liked' : 'Disliked'}
        </span>
      </span>
      <div>
        <span>
          <a href={threadLink(threadId, turn)}>Turn {turn}</a>{' '}
          <span class="quiet">
            {user && `by ${personName(user)}`} {time && <Time time={time} />}
          </span>
        </span>
        {text && (
          <p dir="auto">
            <LongText text={text} />
          </p>
        )}
      </div>
    </li>
  )
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>Ratings</h1>
          <p class="quiet">What people thought of the agent’s answers.</p>
        </div>
      </header>
      <Paged load={load} empty={empty}>
        {(ratings) => <ol class="card records">{ratings.map(draw)}</ol>}
      </Paged>
    </div>
  )
}
