import { place } from '../place'

// The chat scrolls within itself, and a dialog does not scroll with the page.
const CONTROL = 'main > .page :is(a, button, summary):not(dialog *):hover'

let held: { control: Element; top: number } | undefined

/** Call it before a scroll that is meant to move the page. */
export const letGo = (): void => (held = undefined)

/**
 * New turns and concerns come in at the top of a page. When that would move the link or button under the pointer, the
 * page scrolls by as much. A browser does so too, but not at the top of a page, nor for a change within the window.
 */
export function keepUnderPointer(): void {
  const { style } = document.body
  /** Stands in for what went from above, where the page could not scroll up. */
  let spare = 0
  const setSpare = (pixels: number): void => style.setProperty('--spare', `${(spare = pixels)}px`)

  const hold = (): void => {
    const control = document.querySelector(CONTROL)
    held = control ? { control, top: control.getBoundingClientRect().top } : undefined
    if (!held && spare > 0) setSpare(0)
  }
  for (const type of ['pointerover', 'scroll', 'resize']) addEventListener(type, hold)
  addEventListener('keydown', letGo)
  place.subscribe(() => {
    letGo()
    setSpare(0)
    style.minHeight = ''
  })

  new MutationObserver(() => {
    if (!held?.control.isConnected) return
    const moved = held.control.getBoundingClientRect().top - held.top
    if (Math.abs(moved) < 1) return
    const wanted = scrollY + moved - spare
    setSpare(Math.max(0, -wanted))
    // A short page has no room to scroll.
    style.minHeight = `${Math.ceil(Math.max(0, wanted)) + innerHeight}px`
    scrollTo(scrollX, wanted)
  }).observe(document.body, { subtree: true, childList: true, characterData: true })
}
