import type { VNode } from 'preact'
import type { Task } from '../api/shapes'
import { Status, Time } from '../parts/values'

export const taskPath = (...parts: string[]): string => ['tasks', ...parts.map(encodeURIComponent)].join('/')

export const taskName = ({ workflow }: Task): string => workflow ?? 'Prompt'

export function TaskStatus({ task: { status, ending } }: { task: Task }): VNode {
  if (!ending || status === 'needsAttention') return <Status status={status} />
  return <span class="badge busy">{ending === 'cancelled' ? 'Cancelling' : 'Undoing'}</span>
}

type Wait = Task['waitingFor'][number]

const awaited: Record<Wait['kind'], string> = {
  time: 'the end of the sleep',
  event: 'the event',
  person: 'an answer to',
  signIn: 'a sign-in for',
  thread: 'the result of',
}

export const waitText = ({ kind, name }: Wait): string => `${awaited[kind]} “${name}”`

/** The day and hour are spelled out, since "in 9 days" is too rough to plan by. */
export function Until({ time }: { time?: string }): VNode {
  if (!time) return <>with no deadline</>
  return (
    <>
      until {new Date(time).toLocaleString('en', { dateStyle: 'medium', timeStyle: 'short' })} (<Time time={time} />)
    </>
  )
}
