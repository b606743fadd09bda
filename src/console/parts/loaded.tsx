import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { Failure, Loading } from './states'

/** Something that is read once for each `load`, with its loading and error states. */
export function Loaded<T>({ load, children }: { load(): Promise<T>; children(value: T): ComponentChildren }): VNode {
  const [attempt, retry] = useState({})
  const [answer, setAnswer] = useState<{ value: T } | { error: unknown }>()
  useEffect(() => {
    let wanted = true
    setAnswer(undefined)
    load().then(
      (value) => wanted && setAnswer({ value }),
      (error: unknown) => wanted && setAnswer({ error }),
    )
    return () => void (wanted = false)
  }, [load, attempt])
  if (!answer) return <Loading />
  return 'error' in answer ? <Failure error={answer.error} retry={() => retry({})} /> : <>{children(answer.value)}</>
}
