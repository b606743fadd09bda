import { Fragment, type VNode } from 'preact'
import { useRef, useState } from 'preact/hooks'

interface Props<T> {
  items: T[]
  keyOf(item: T): string
  children(item: T, gone: boolean): VNode
}

/** While the pointer is over it, nothing moves: what is gone keeps its place, and what is new goes last. */
export function SteadyList<T>({ items, keyOf, children }: Props<T>): VNode {
  const list = useRef<HTMLDivElement>(null)
  const shown = useRef(new Map<string, T>())
  const [, redraw] = useState({})
  const fresh = new Map(items.map((item) => [keyOf(item), item]))
  const inUse = list.current?.matches(':hover')
  shown.current = inUse ? new Map([...shown.current, ...fresh]) : fresh
  return (
    <div ref={list} class="steady" tabIndex={-1} onMouseLeave={() => setTimeout(() => redraw({}))}>
      {[...shown.current].map(([key, item]) => (
        <Fragment key={key}>{children(item, !fresh.has(key))}</Fragment>
      ))}
    </div>
  )
}
