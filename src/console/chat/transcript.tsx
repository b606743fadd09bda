import type { ComponentChildren, VNode } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'

/** Follows its end, unless someone has scrolled up to read since the last message was sent, or is about to click. */
export function Transcript({ sent, children }: { sent?: string; children: ComponentChildren }): VNode {
  const box = useRef<HTMLDivElement>(null)
  const atEnd = useRef(true)
  useLayoutEffect(() => void (sent && (atEnd.current = true)), [sent])
  useLayoutEffect(() => {
    const scroller = box.current!
    let top = 0
    // Growth alone also takes the end out of view, so only a scroll upwards counts as leaving it.
    scroller.addEventListener('scroll', () => {
      const { scrollHeight, scrollTop, clientHeight } = scroller
      atEnd.current = scrollHeight - scrollTop - clientHeight < 60 || (atEnd.current && scrollTop >= top)
      top = scrollTop
    })
    const observer = new ResizeObserver(() => {
      if (atEnd.current && !scroller.querySelector('button:hover')) scroller.scrollTo(0, scroller.scrollHeight)
    })
    for (const element of [scroller, ...scroller.children]) observer.observe(element)
    return () => observer.disconnect()
  }, [])
  return (
    <div class="transcript" ref={box}>
      <div>{children}</div>
    </div>
  )
}
