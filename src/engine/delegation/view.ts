// A delegated task as the calling agent sees it. No error's own text is in it, so an end user may see all of it.
import { cardIn, textsOf } from '../../agent/activities'
import { parseExact } from '../../exact-json'
import { toolsThatActed } from '../../protocol/calls/effects'
import { taskOf } from '../../protocol/tasks/task'
import { asksSomeone, readCalls } from '../../record/calls'
import { isStuck } from '../../record/concerns'
import type { Head, Reply } from '../../record/head'
import { isoTime, type Thread } from '../../record/thread'
import { waitsOf } from '../../record/work'
import { taskView } from '../../threads/tasks'
import * as forAgents from '../../words/for-agents'
import { hasEnded } from '../door/door'
import { readTurns } from '../door/read'
import { readSentFile } from '../files/sent-files'
import type { Services } from '../services'

export const OPEN_STATES = ['working', 'waiting', 'awaitingPerson', 'needsOperator'] as const
/** A task that fails after it may have acted is `incomplete`, since `failed` invites a retry. */
export const ENDED_STATES = ['completed', 'incomplete', 'failed', 'cancelled'] as const
export type State = (typeof OPEN_STATES)[number] | (typeof ENDED_STATES)[number]

export interface DelegatedTask {
  id: string
  conversation: string
  state: State
  /** The text that began it. */
  request: string
  /** The answer of a completed task. Otherwise it is the last thing that the agent said, if anything. */
  reply: string
  /** Says what the state means for the caller. A completed task has none. */
  note?: string
  /** The tools that may have had an effect. */
  acted: string[]
  updatedAt: string
}

export const isOpen = ({ state }: DelegatedTask): boolean => OPEN_STATES.some((open) => open === state)

export const updatedAtOf = ({ task, life }: Head): string => isoTime(task?.ended?.at ?? life.activeAt)

/** What a task gives beside its text: the agent's `output`, its cards, its files, and its replies to earlier messages. */
export type Product =
  | { kind: 'reply'; text: string }
  | { kind: 'output' | 'card'; data: unknown }
  | { kind: 'file'; id: string; name: string; contentType: string; base64: string }

/** The replies of each turn, the oldest first. A reminder that comes after the task has ended is no part of it. */
async function repliesOf(thread: Thread, limit: number): Promise<Reply[][]> {
  const { ended } = taskOf(thread)
  const endedAt = isoTime(ended?.at)
  const turns = (await readTurns(thread, { limit })).filter(hasEnded)
  return turns.filter(({ events }) => !endedAt || (events.at(-1)?.time ?? '') <= endedAt).map(({ replies }) => replies)
}

function openState(head: Head, needsAttention: boolean): Pick<DelegatedTask, 'state' | 'note'> {
  const { active, inbox, ledger, task } = head
  const hasTurn = (active !== undefined || inbox.waiting.length > 0) && !isStuck(head)
  if (!hasTurn && needsAttention) return { state: 'needsOperator', note: forAgents.NEEDS_OPERATOR }
  const asks = ledger.open.some((call) => asksSomeone(call) || (call.kind === 'child' && call.asks?.length))
  if (!hasTurn && asks) return { state: 'awaitingPerson', note: forAgents.AWAITING_PERSON }
  const state = hasTurn || waitsOf(head).some(({ on }) => on === 'thread') ? 'working' : 'waiting'
  const note = state === 'working' ? forAgents.WORKING : forAgents.WAITING
  return { state, note: task?.ending ? forAgents.CANCELLING : note }
}

export async function viewOf(thread: Thread): Promise<DelegatedTask> {
  const { id, head, items } = thread
  const { input, conversation } = taskOf(thread)
  const { status, result, error = '' } = (await taskView(thread)) ?? {}
  const acted = toolsThatActed(await readCalls(thread))
  const task = {
    ...{ id, acted, conversation: conversation?.id ?? id, request: String(await items.load(input)) },
    updatedAt: updatedAtOf(head),
  }
  // The calls of a turn that has left the journal can no longer be told.
  const mayHaveActed = acted.length > 0 || head.journal.expiredTurn !== undefined
  if (status === 'completed') return { ...task, state: 'completed', reply: String(result) }
  if (status === 'cancelled')
    return { ...task, state: 'cancelled', reply: '', note: forAgents.cancelled(mayHaveActed ? acted : undefined) }
  if (status === 'failed' && !mayHaveActed) return { ...task, state: 'failed', reply: error, note: forAgents.FAILED }
  if (status === 'failed') return { ...task, state: 'incomplete', reply: error, note: forAgents.incomplete(acted) }
  const reply = textsOf((await repliesOf(thread, 1)).flat()).join('\n\n')
  return { ...task, ...openState(head, status === 'needsAttention'), reply }
}

/** A command's reply is no JSON, even if the agent has an `output`. */
async function outputOf({ agent }: Services, { state, reply }: DelegatedTask): Promise<Product[]> {
  const parsed = agent.output && state === 'completed' && (await parseExact(reply).catch(() => undefined))
  return parsed ? [{ kind: 'output', data: parsed.value }] : []
}

export async function productsOf(services: Services, task: DelegatedTask): Promise<Product[]> {
  const products = await outputOf(services, task)
  const { turns, messages } = await services.records.view(task.id, async (thread) => ({
    turns: await repliesOf(thread, Infinity),
    messages: thread.head.inbox.accepted,
  }))
  // The answer is the last turn's, and the caller's further message may have come before it had read the first.
  const earlier = messages > 1 ? textsOf(turns.slice(0, -1).flat()) : []
  products.push(...earlier.map((text) => ({ kind: 'reply' as const, text })))
  for (const reply of turns.flat()) {
    const card = cardIn(reply)
    if (card) products.push({ kind: 'card', data: card })
    if (reply.kind !== 'file') continue
    const base64 = await readSentFile(services, task.id, reply)
    if (base64) products.push({ kind: 'file', id: reply.id, name: reply.name, contentType: reply.contentType, base64 })
  }
  return products
}
