import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import type { Page } from '../api/shapes'
import { linkWith, place } from '../place'
import { poll } from '../polling'
import { useStore } from '../store'
import { LateFailure, Loading } from './states'

interface Props<T> {
  load(cursor?: string): Promise<Page<T>>
  /** When this changes, the page is read again at once. */
  revision?: number
  empty: VNode
  children(items: T[]): ComponentChildren
}

/** One page of a list at a time, kept fresh, with its loading, empty and error states. The address says which. */
export function Paged<T>({ load, revision, empty, children }: Props<T>): VNode {
  const cursors = useStore(place).query.getAll('page')
  const cursor = cursors.at(-1)
  const [answer, setAnswer] = useState<{ load: unknown; cursor?: string; page?: Page<T>; error?: unknown }>()
  const again = useRef<() => void>()
  useEffect(() => again.current?.(), [revision])

  useEffect(() => {
    const stop = new AbortController()
    let page: Page<T> | undefined
    const look = async (): Promise<void> => {
      let error: unknown
      try {
        page = await load(cursor)
      } catch (caught) {
        error = caught
      }
      if (!stop.signal.aborted) setAnswer({ load, cursor, page, error })
    }
    again.current = poll(look, () => 10_000, stop.signal)
    return () => stop.abort()
  }, [load, cursor])

  const { page, error } = answer?.load === load && answer.cursor === cursor ? answer : { page: undefined, error: null }
  const next = page?.cursor
  const turnTo = (to: string[]): void => {
    location.hash = linkWith('page', to)
    scrollTo(0, 0)
  }
  return (
    <>
      {!page && !error && <Loading />}
      {page && page.items.length > 0 && children(page.items)}
      {page?.items.length === 0 && (next || cursor ? <p class="quiet">Nothing is on this page.</p> : empty)}
      {(next || cursor) && (
        <nav class="pager" aria-label="Pages">
          <button aria-disabled={!cursor} onClick={() => cursor && turnTo(cursors.slice(0, -1))}>
            Previous
          </button>
          <span class="quiet">Page {cursors.length + 1}</span>
          <button aria-disabled={!next} onClick={() => next && turnTo([...cursors, next])}>
            Next
          </button>
        </nav>
      )}
      {error ? <LateFailure error={error} retry={again.current} /> : null}
    </>
  )
}
