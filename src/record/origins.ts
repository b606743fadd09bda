// The origins of the outside text in a thread's history. They are kept only for an agent that uses them.
import type { Head, StoredOrigin } from './head'

const MAX_OF_A_KIND = 20
const MAX_NAME_LENGTH = 100
const OTHERS = '(others)'

/** Stands for messages whose origins were not recorded. They may hold anything. */
export const UNRECORDED: StoredOrigin = { kind: 'source', name: '(earlier messages)' }

export const originsOf = ({ history }: Head): StoredOrigin[] => history.origins ?? [UNRECORDED]

/** Lists each origin once. Past the limit of a kind, one entry stands for the rest of that kind. */
export function withOrigins(known: StoredOrigin[], more: StoredOrigin[]): StoredOrigin[] {
  const all = [...known]
  const has = ({ kind, name, userId }: StoredOrigin): boolean =>
    all.some((other) => other.kind === kind && other.name === name && other.userId === userId)
  for (const given of more) {
    const origin = { ...given, name: given.name.slice(0, MAX_NAME_LENGTH).toWellFormed() }
    if (has(origin)) continue
    const isFull = all.filter(({ kind }) => kind === origin.kind).length >= MAX_OF_A_KIND
    const listed = isFull ? { kind: origin.kind, name: OTHERS } : origin
    if (!has(listed)) all.push(listed)
  }
  return all
}

/** Messages that a program writes into the history through the store may have come from anywhere. */
export function noteUnrecorded({ history }: Head): void {
  history.origins &&= withOrigins(history.origins, [UNRECORDED])
}
