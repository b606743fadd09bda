import { createHash } from 'node:crypto'
import { ThreadError } from './errors'

export const INPUT_KEY_LENGTH = 10

/** JSON text keeps apart the strings that UTF-8 would merge, such as lone surrogates. */
export function digest(value: unknown, length: number, encoding: 'hex' | 'base64url' = 'hex'): string {
  return createHash('sha256').update(JSON.stringify(value)).digest(encoding).slice(0, length)
}

/** JSON text that does not depend on the order of an object's fields. */
export function sortedJson(value: unknown): string {
  return JSON.stringify(value, (_key, part: unknown) =>
    part && typeof part === 'object' && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part,
  )
}

/** What the ids of a conversation's threads begin with, so that they can be found without knowing the channel. */
export function conversationPrefix(conversationId: string): string {
  return digest(conversationId, 24)
}

export function threadIdFor(channelId: string, conversationId: string): string {
  return conversationPrefix(conversationId) + digest(channelId, 8)
}

export const TASKS_CHANNEL = 'tasks'

/** The channels of the HTTP API and of tasks, whose threads are nobody's chat to send to. */
export const API_CHANNELS = ['responses', 'responses-temporary', 'chat', TASKS_CHANNEL]

export function isOfChannel(threadId: string, channelId: string): boolean {
  return threadId.endsWith(digest(channelId, 8))
}

export function inputKey(id: string): string {
  return digest(id, INPUT_KEY_LENGTH, 'base64url')
}

/** What a failure message gives the user, and an operator looks up. */
export function turnReference(threadId: string, turn: number): string {
  return `${threadId}-${turn}`
}

/** A caller of the stores may name a thread anything. Escaping keeps its items out of every other thread's prefix. */
export function escapeThreadId(threadId: string): string {
  if (typeof threadId !== 'string' || threadId.trim() === '' || threadId.length > 256 || !threadId.isWellFormed()) {
    throw new ThreadError('invalid_thread_id', 'A thread id is a text of 1 to 256 characters.')
  }
  return encodeURIComponent(threadId)
}

export const HEADS = 'heads/'

export function headKey(threadId: string): string {
  return HEADS + escapeThreadId(threadId)
}

export function itemsPrefix(threadId: string): string {
  return `items/${escapeThreadId(threadId)}/`
}

/** Channels send Entra object ids in lower case, and some admin tools show them in capitals. */
export function normalUserId(id: string): string {
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(id) ? id.toLowerCase() : id
}

/** A child's id begins with a digest of its parent's, so the children of a thread can be listed without an index. */
export function childrenPrefix(parentId: string): string {
  return digest(['children', parentId], 16)
}

export function childIdFor(parentId: string, executionId: string): string {
  return childrenPrefix(parentId) + digest(executionId, 16)
}
