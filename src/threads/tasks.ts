// Tasks as their callers see them.
import pMap from 'p-map'
import { callsIn, isUnsureChild, openCall } from '../record/calls'
import type { Records } from '../record/commits/records'
import { isStuck } from '../record/concerns'
import type { Head, StoredTask } from '../record/head'
import { delegatedPlace, indexPrefix, parseIndexKey, taskFilterCodes, taskListOf } from '../record/indexes/index-keys'
import { parseStepKey, stepKeyOf } from '../record/tasks'
import { isoTime, type Thread } from '../record/thread'
import type { Task, TaskStatus } from '../record/views'
import { holdOf, waitsOf } from '../record/work'
import * as forTasks from '../words/for-tasks'
import { keysUnder } from './erase'
import { HEADS_AT_ONCE, throughIndex } from './finding/entries'
import { PAGE_SIZE } from './paging'

export interface TaskFilter {
  status?: TaskStatus
  workflow?: string
  owner?: string
  limit?: number
  cursor?: string
}

/** What the task needs an operator for. */
function problemOf(head: Head): string | undefined {
  const [unknown] = [...callsIn(head, 'unknown'), ...head.ledger.open.filter(isUnsureChild)]
  const problem = holdOf(head, 'stuckTask')?.problem ?? (unknown && forTasks.stepUnknown(unknown.toolName))
  return problem ?? (isStuck(head) || waitsOf(head).some(({ overdue }) => overdue) ? forTasks.SEE_THREAD : undefined)
}

function statusOf(head: Head, { ended }: StoredTask): TaskStatus {
  if (ended) return ended.status
  if (problemOf(head) !== undefined) return 'needsAttention'
  return head.active || head.inbox.waiting.length > 0 ? 'running' : 'waiting'
}

function waitingFor(head: Head): Task['waitingFor'] {
  return waitsOf(head).map(({ id, on: kind, deadline }) => {
    const call = openCall(head, id)
    const name = call ? parseStepKey(stepKeyOf(call)).name || call.toolName : 'reminder'
    // A sub-agent is waited for however long it takes.
    return { kind, name, ...(deadline !== undefined && kind !== 'thread' && { until: isoTime(deadline) }) }
  })
}

export async function taskView({ id, head, items }: Thread): Promise<Task | undefined> {
  const { task } = head
  if (!task) return undefined
  const { workflow, ended, ending, user, owner } = task
  const result = ended?.status === 'completed' ? ended.result : undefined
  const view: Task = {
    ...{ id, workflow: workflow?.name, version: workflow?.version, user, owner },
    status: statusOf(head, task),
    waitingFor: ended ? [] : waitingFor(head),
    result: result && (await items.load(result)),
    error: ended ? (ended.status === 'completed' ? undefined : ended.error) : (problemOf(head) ?? ending?.error),
    ending: ended ? undefined : ending?.status,
    startedAt: isoTime(head.life.createdAt),
    endedAt: isoTime(ended?.at),
  }
  return Object.fromEntries(Object.entries(view).filter(([, value]) => value !== undefined)) as unknown as Task
}

/** The newest first. An entry's name tells its workflow and its owner, so only the heads of likely tasks are read. */
export async function listTasks(
  records: Records,
  filter: TaskFilter = {},
): Promise<{ tasks: Task[]; cursor?: string }> {
  const { status, workflow, owner, limit = PAGE_SIZE } = filter
  const list = taskListOf(status)
  const codes = taskFilterCodes(workflow, owner).filter((_, index) => [workflow, owner][index] !== undefined)
  const isLikely = (key: string): boolean => codes.every((code) => parseIndexKey(key).name.includes(code))
  const matches = (task: Task | undefined): task is Task =>
    task !== undefined &&
    (['status', 'workflow', 'owner'] as const).every((field) => (filter[field] ?? task[field]) === task[field])
  const read = async (key: string): Promise<Task | undefined> => {
    const thread = await throughIndex(records, key)
    return thread && taskView(thread)
  }
  const found = new Map<string, Task>()
  let { cursor } = filter
  do {
    const page = await records.storage.list(indexPrefix(list), { limit: limit - found.size, cursor })
    const tasks = await pMap(page.keys.filter(isLikely), read, { concurrency: HEADS_AT_ONCE })
    for (const task of tasks.filter(matches)) found.set(task.id, task)
    cursor = page.cursor
  } while (cursor !== undefined && found.size < limit)
  return { tasks: [...found.values()], ...(cursor !== undefined && { cursor }) }
}

/** The newest first. It reads no head, so a task may have been erased since. */
export async function delegatedIds(
  { storage }: Records,
  owner: string,
  conversation: string | undefined,
  limit: number,
): Promise<string[]> {
  const ids = new Set<string>()
  for await (const keys of keysUnder(storage, indexPrefix(delegatedPlace(owner, conversation)), limit)) {
    for (const key of keys) ids.add(parseIndexKey(key).threadId)
    if (ids.size >= limit) break
  }
  return [...ids].slice(0, limit)
}

/** For an export: the task, with its input and the events that it has not taken yet. */
export async function wholeTask(thread: Thread): Promise<object> {
  const { head, items } = thread
  const early = (head.task?.early ?? []).map(async ({ name, value }) => ({ name, value: await items.load(value) }))
  const input = head.task && (await items.load(head.task.input))
  return { ...(await taskView(thread)), input, earlyEvents: await Promise.all(early) }
}
