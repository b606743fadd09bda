import { useLayoutEffect, useState } from 'preact/hooks'

/** A value that lives outside any component. */
export class Store<T> {
  private readonly listeners = new Set<() => void>()

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value
    for (const listener of [...this.listeners]) listener()
  }

  subscribe(listener: () => void): () => void {
    this.listeners.add(listener)
    return () => void this.listeners.delete(listener)
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, redraw] = useState({})
  const { value } = store
  useLayoutEffect(() => {
    // A child's effect runs first, and may have changed it.
    if (store.value !== value) redraw({})
    return store.subscribe(() => redraw({}))
  }, [store])
  return value
}

/** A store that survives a reload, and that no other tab can read. */
export function tabStore<T>(name: string, initial: T): Store<T> {
  const store = new Store(initial)
  try {
    const kept = sessionStorage.getItem(name)
    if (kept) store.set(JSON.parse(kept) as T)
  } catch {
    // With site data blocked, the value lasts until the page is reloaded.
  }
  store.subscribe(() => {
    try {
      sessionStorage.setItem(name, JSON.stringify(store.value))
    } catch {
      // Likewise when the storage is full.
    }
  })
  return store
}
