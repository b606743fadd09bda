import { useEffect, useRef, useState } from 'preact/hooks'
import type { Answer, Execution, ThreadDetail } from '../api/shapes'
import { getIfKept, getPage, threadPath } from '../api/threads'
import { poll } from '../polling'
import { taskPath } from './names'

export interface WholeTask {
  task: Answer<'getTask'>
  thread: ThreadDetail
  steps: Execution[]
}

interface Watched {
  /** Null if there is no such task. */
  whole?: WholeTask | null
  error?: unknown
}

async function loadSteps(id: string, signal: AbortSignal): Promise<Execution[]> {
  let steps: Execution[] = []
  let cursor: string | undefined
  do {
    const page = await getPage<Execution>(threadPath(id, 'executions'), { cursor }, signal)
    steps = steps.concat(page.items)
    cursor = page.cursor
  } while (cursor)
  return steps
}

/** A task may have 10,000 steps, so they are read again only if it runs, or it or its thread has changed. */
async function load(id: string, known: Watched['whole'], signal: AbortSignal): Promise<WholeTask | null> {
  const task = await getIfKept<WholeTask['task']>(taskPath(id), signal)
  const thread = task && (await getIfKept<ThreadDetail>(threadPath(task.id), signal))
  if (!task || !thread) return null
  const isSame = known && JSON.stringify([known.task, known.thread]) === JSON.stringify([task, thread])
  return isSame && task.status !== 'running' ? known : { task, thread, steps: await loadSteps(task.id, signal) }
}

/** Keeps a task current, and gives the way to read it again at once. */
export function useTask(id: string): [Watched, () => void] {
  const [watched, setWatched] = useState<Watched>({})
  const refresh = useRef<() => void>()
  useEffect(() => {
    const stop = new AbortController()
    let whole: Watched['whole']
    const look = async (): Promise<void> => {
      try {
        whole = await load(id, whole, stop.signal)
        setWatched({ whole })
      } catch (error) {
        setWatched({ whole, error })
      }
    }
    refresh.current = poll(look, () => (whole?.task.status === 'running' ? 2000 : 10_000), stop.signal)
    return () => stop.abort()
  }, [id])
  return [watched, () => refresh.current?.()]
}
