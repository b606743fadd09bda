import type { VNode } from 'preact'
import { useCallback, useEffect, useMemo, useState } from 'preact/hooks'
import { serves } from '../account/site'
import { getJson } from '../api/request'
import type { Answer, Rating } from '../api/shapes'
import { getPage } from '../api/threads'
import { personName } from '../format'
import { Paged } from '../parts/paged'
import { Empty } from '../parts/states'
import { LongText, Time } from '../parts/values'
import { filterBy, threadLink } from '../place'

const reactions = { like: 'Liked', dislike: 'Disliked' }
const applyFilters = filterBy('ratings')

/** Those that have answered lately. They only save typing, so a failure goes unreported. */
function useVersions(): string[] {
  const [versions, setVersions] = useState<string[]>([])
  useEffect(() => {
    if (!serves('controls')) return
    getJson<Answer<'getUsage'>>('usage', { query: { by: 'version' }, unasked: true }).then(
      ({ usage }) => setVersions(usage.map(({ key }) => key).filter(Boolean)),
      () => undefined,
    )
  }, [])
  return versions
}

export function RatingsView({ reaction, version }: { reaction?: string; version?: string }): VNode {
  const load = useCallback(
    (cursor?: string) => getPage<Rating>('threads/feedback', { reaction, version, limit: 25, cursor }),
    [reaction, version],
  )
  // Drawn only when the filter changes, so that a redraw leaves alone what is being typed.
  const versionBox = useMemo(
    () => <input name="version" list="versions" value={version ?? ''} aria-label="Version" placeholder="Any version" />,
    [version],
  )
  const empty =
    reaction || version ? (
      <Empty icon="search" title="No rating matches">
        <a href="#/ratings">Show all ratings</a>
      </Empty>
    ) : (
      <Empty icon="chat" title="No ratings yet">
        People rate an answer with the thumbs below it in Teams.
      </Empty>
    )
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>Ratings</h1>
          <p class="quiet">What people thought of the agent’s answers.</p>
        </div>
        <form class="actions filters" role="search" onSubmit={applyFilters} onChange={applyFilters}>
          <select name="reaction" aria-label="Thumb" value={reaction ?? ''}>
            <option value="">Either thumb</option>
            {Object.entries(reactions).map(([value, label]) => (
              <option value={value}>{label}</option>
            ))}
          </select>
          {versionBox}
          <datalist id="versions">
            {useVersions().map((one) => (
              <option value={one} />
            ))}
          </datalist>
          <button>Filter</button>
        </form>
      </header>
      <Paged load={load} empty={empty}>
        {(ratings) => <ol class="card records">{ratings.map(draw)}</ol>}
      </Paged>
    </div>
  )
}

function draw({ threadId, turn, reaction, text, user, time, version }: Rating): VNode {
  return (
    <li key={`${threadId} ${turn} ${user?.id}`}>
      <span>
        <span class={reaction === 'like' ? 'badge good' : 'badge bad'}>{reactions[reaction]}</span>
      </span>
      <div>
        <span>
          <a href={threadLink(threadId, turn)}>Turn {turn}</a>{' '}
          <span class="quiet">
            {user && `by ${personName(user)}`} {time && <Time time={time} />}
            {version && (
              <>
                {' · Version '}
                <code>{version}</code>
              </>
            )}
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
}
