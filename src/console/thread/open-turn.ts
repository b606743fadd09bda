// Which turn of a thread is being read. Each entry of the tab's history notes it, so that Back and a reload return to it.
import { useEffect, useState } from 'preact/hooks'
import { placeAt, useKeptPlace } from '../parts/keep-place'
import type { ThreadWatch } from './watch'

interface Spot {
  turn: number
  /** From the top of the window. */
  top?: number
}

/** The linked turn while it is in view, and otherwise the first that is. */
function openCard(): HTMLElement | undefined {
  const inView = [...document.querySelectorAll<HTMLElement>('[data-turn]')].filter((card) => {
    const { top, bottom } = card.getBoundingClientRect()
    return bottom > 0 && top < innerHeight
  })
  return inView.find((card) => card.ariaCurrent === 'true') ?? inView[0]
}

function show({ turn, top }: Spot): void {
  const card = document.querySelector<HTMLElement>(`[data-turn="${turn}"]`)
  if (!card) return
  placeAt(card, top ?? parseFloat(getComputedStyle(card).scrollMarginTop))
  card.focus({ preventScroll: true })
}

function noteWhileReading(linked: number | undefined): () => void {
  const { hash } = location
  const stop = new AbortController()
  const note = ({ target }: Event): void => {
    if (location.hash !== hash) return
    const clicked = target instanceof Element ? target : undefined
    // A link to the present address leads the browser nowhere.
    if (linked && clicked?.closest('a')?.hash === hash) return show({ turn: linked })
    const card = clicked?.closest<HTMLElement>('[data-turn]') ?? (scrollY > 0 ? openCard() : undefined)
    const spot = card && { turn: Number(card.dataset.turn), top: card.getBoundingClientRect().top }
    history.replaceState({ spot }, '')
  }
  for (const type of ['scrollend', 'click']) document.addEventListener(type, note, { signal: stop.signal })
  return () => stop.abort()
}

/** Loads and shows the turn that was open at this address, or else the linked one. False until it has. */
export function useOpenTurn(watch: ThreadWatch, linked: number | undefined): boolean {
  const [spot] = useState(
    () => (history.state as { spot?: Spot } | null)?.spot ?? (linked ? { turn: linked } : undefined),
  )
  const [reached, setReached] = useState(false)
  const { error } = watch.value
  useEffect(() => {
    const wanted = [linked, spot?.turn].filter((turn) => turn !== undefined)
    if (!reached && !error) void watch.reach(wanted).then(setReached)
  }, [error])
  useEffect(() => {
    if (!reached) return
    if (spot) show(spot)
    return noteWhileReading(linked)
  }, [reached])
  useKeptPlace(watch.value.unreadBefore, openCard)
  return reached
}
