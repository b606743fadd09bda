import { useLayoutEffect, useMemo } from 'preact/hooks'
import { letGo } from './pointer'

/** Scrolls until the element begins that far from the top of the window. */
export function placeAt(element: Element, top: number): void {
  letGo()
  ;(element.closest('.transcript') ?? window).scrollBy(0, element.getBoundingClientRect().top - top)
}

/** When `change` changes, the element that was being read stays where it is, whatever is drawn above it. */
export function useKeptPlace(change: unknown, beingRead: () => Element | null | undefined): void {
  // This runs before the page is drawn again.
  const before = useMemo(() => {
    const element = beingRead()
    return element && { element, top: element.getBoundingClientRect().top }
  }, [change])
  useLayoutEffect(() => void (before?.element.isConnected && placeAt(before.element, before.top)), [before])
}
