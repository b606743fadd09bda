// Follows an input that was accepted earlier, by any instance.
import type { InputProgress, LiveProgress } from '../engine-api'
import type { Services } from '../services'
import { followProgress } from './progress'

export async function* follow(
  { records, texts, latestTexts }: Services,
  threadId: string,
  input: string | number,
  signal: AbortSignal,
): AsyncGenerator<LiveProgress | undefined> {
  const left = new AbortController()
  const topic = `${threadId}/${input}`
  const changes = followProgress(records, threadId, input, AbortSignal.any([signal, left.signal]))
  let liveText = latestTexts.get(topic)
  let stored: IteratorResult<InputProgress | undefined> | undefined
  let failure: { error: unknown } | undefined
  let stir = (): void => undefined
  const onText = (soFar: string): void => {
    liveText = soFar
    stir()
  }
  const watch = async (): Promise<void> => {
    try {
      while (!stored?.done) {
        stored = await changes.next()
        stir()
      }
    } catch (error) {
      failure = { error }
      stir()
    }
  }
  texts.on(topic, onText)
  void watch()
  try {
    // A reader that falls behind skips to the newest.
    while (!stored?.done) {
      const stirred = new Promise<void>((resolve) => (stir = resolve))
      if (failure) throw failure.error
      if (stored) yield stored.value && { ...stored.value, liveText }
      await stirred
    }
  } finally {
    left.abort()
    texts.off(topic, onText)
  }
}
