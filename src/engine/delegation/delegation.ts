// The tasks that other agents hand to this one. Each is a task with a prompt, and belongs to a conversation.
import pMap from 'p-map'
import { hasCode, TurnkeepError } from '../../errors'
import { inOrder, type TurnChange } from '../../protocol/draft'
import { assertTakesMessage, openTask } from '../../protocol/tasks/task'
import { listBeforeFirstCommit } from '../../record/commits/commit'
import { digest, inputKey, TASKS_CHANNEL } from '../../record/names'
import { taskIdFor } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import { StorageServiceError } from '../../storage/errors'
import { fillBranch } from '../../threads/branch'
import { HEADS_AT_ONCE } from '../../threads/finding/entries'
import { delegatedIds } from '../../threads/tasks'
import { withoutMark } from '../../words/mark'
import { assertTextFits, contentOf, type FilePart } from '../door/content'
import type { Content, Receipt, User } from '../door/door'
import { submit } from '../door/submit'
import type { Services } from '../services'
import { tasksOf } from '../tasks/tasks'
import { conversationSoFar, MAX_LISTED } from './conversation'
import { productsOf, updatedAtOf, viewOf, type DelegatedTask, type Product } from './view'

export const MAX_ID_LENGTH = 256

/** Who delegates. They reach only the tasks that have their `owner`. */
export interface Delegator {
  owner: string
  user?: User
}

export interface DelegatedMessage {
  /** A repeat with the same key begins nothing. */
  key: string
  text: string
  files?: FilePart[]
  /** By default the task begins a conversation, which has the task's id. */
  conversation?: string
  /** Adds the message to this open task, in place of beginning one. */
  taskId?: string
}

/** A task of someone else's is `task_not_found`. */
export interface Delegation {
  /** Resolves once the message is stored. The receipt's thread is the task. Throws `idempotency_key_reused` and `task_ended`. */
  send(message: DelegatedMessage, runForMs: number): Promise<Receipt>
  get(id: string): Promise<DelegatedTask>
  /** Gives the task now, and whenever it has changed on any instance, until the signal aborts. */
  watch(id: string, signal: AbortSignal): AsyncIterable<DelegatedTask>
  /** Gives the task as soon as it meets the condition, or as it stands after that time. */
  until(id: string, condition: (task: DelegatedTask) => boolean, withinMs: number): Promise<DelegatedTask>
  products(task: DelegatedTask): Promise<Product[]>
  /** The thousand that began last, in no order. */
  list(conversation?: string): Promise<Pick<DelegatedTask, 'id' | 'updatedAt'>[]>
  cancel(id: string): Promise<void>
}

const notFound = (): Error =>
  new TurnkeepError('task_not_found', 'There is no such task. It may have expired or been erased.')

function checkedId(given: string, what: string): string {
  const id = given.trim()
  if (id !== '' && id.length <= MAX_ID_LENGTH) return id
  throw new TurnkeepError('invalid_input', `${what} is a text of 1 to ${MAX_ID_LENGTH} characters.`)
}

/** Whoever the caller is, what it sends counts as a user's words, and never as Turnkeep's own. */
function bodyOf({ text, files = [] }: DelegatedMessage): Content {
  assertTextFits([text])
  if (text.trim() === '' && files.length === 0) throw new TurnkeepError('invalid_input', 'The message is empty.')
  if (files.length === 0) return { text }
  const content = [...(text.trim() ? [{ type: 'text' as const, text: withoutMark(text) }] : []), ...files]
  return { ...contentOf(content), messages: [{ role: 'user', content }] }
}

class Tasks implements Delegation {
  constructor(
    private readonly services: Services,
    private readonly caller: Delegator,
  ) {}

  #view(thread: Thread): Promise<DelegatedTask> {
    const { owner, conversation } = thread.head.task ?? {}
    if (!conversation || owner !== this.caller.owner) throw notFound()
    return viewOf(thread)
  }

  async get(given: string): Promise<DelegatedTask> {
    const id = given.trim().toLowerCase()
    if (!/^[\da-f]{32}$/.test(id)) throw notFound()
    return this.services.records.view(id, (thread) => this.#view(thread))
  }

  async send(message: DelegatedMessage, runForMs: number): Promise<Receipt> {
    const { services } = this
    const { owner, user } = this.caller
    const key = checkedId(message.key, "A message's key")
    const named = message.conversation?.trim() ? checkedId(message.conversation, "A conversation's id") : undefined
    const body = bodyOf(message)
    const submitAfter = (threadId: string, opening: TurnChange<unknown>): Promise<Receipt> => {
      const conversation = { channelId: TASKS_CHANNEL, conversationId: threadId, user }
      const submission = { threadId, conversation, id: key, kind: 'message', body, user } as const
      return submit(services, submission, { runForMs, caller: 'watches' }, opening)
    }

    if (message.taskId) {
      const task = await this.get(message.taskId)
      if ((named ?? task.conversation) !== task.conversation)
        throw new TurnkeepError('invalid_input', 'That task belongs to another conversation.')
      return submitAfter(task.id, (draft) => assertTakesMessage(draft, inputKey(key)))
    }

    const { records } = services
    const id = taskIdFor(`delegated ${key}`, owner)
    const isNew = named !== undefined && (await records.read(id)).head.version.revision === 0
    // An erasure of the person that comes after their conversation has been read must find the copy.
    if (isNew) await listBeforeFirstCommit(records, id, user)
    const { branch, seen = {} } = isNew ? await conversationSoFar(services, owner, named) : {}
    const conversation = { id: named ?? id, seen }
    const text = message.text.trim().replaceAll('\r\n', '\n').normalize()
    const requestHash = digest([conversation.id, text, message.files ?? []], 16)
    const request = { input: message.text, user, owner, conversation, requestHash }
    const opening = inOrder(branch && ((draft) => fillBranch(draft, branch)), (draft) => openTask(draft, request))
    return submitAfter(id, opening).catch((error: unknown) => {
      if (!hasCode(error, 'idempotency_key_reused')) throw error
      const problem = `This key has begun task ${id}, with another message. Nothing new was begun. Fetch that task if it is the same job, and give another job a key of its own.`
      throw new TurnkeepError('idempotency_key_reused', problem)
    })
  }

  async *watch(given: string, signal: AbortSignal): AsyncGenerator<DelegatedTask> {
    const task = await this.get(given)
    yield task
    let revision: number | undefined
    for await (const thread of this.services.records.watch(task.id, signal)) {
      if (thread.head.version.revision === revision) continue
      try {
        yield await this.#view(thread)
        revision = thread.head.version.revision
      } catch (error) {
        // The next poll tries again, or finds that the task was erased.
        if (!(error instanceof StorageServiceError || hasCode(error, 'item_missing'))) throw error
      }
    }
  }

  async until(id: string, condition: (task: DelegatedTask) => boolean, withinMs: number): Promise<DelegatedTask> {
    const timer = new AbortController()
    void this.services.clock.sleep(withinMs, timer.signal).then(() => timer.abort())
    try {
      for await (const task of this.watch(id, timer.signal)) if (condition(task)) return task
      return await this.get(id)
    } finally {
      timer.abort()
    }
  }

  products(task: DelegatedTask): Promise<Product[]> {
    return productsOf(this.services, task)
  }

  async list(conversation?: string): ReturnType<Delegation['list']> {
    const { records } = this.services
    const ids = await delegatedIds(records, this.caller.owner, conversation?.trim() || undefined, MAX_LISTED)
    const timeOf = async (id: string): ReturnType<Delegation['list']> => {
      // A task that has ended keeps its time, so it is not read again.
      const known = records.cached(id)
      const { head } = known?.head.task?.ended ? known : await records.read(id)
      return head.task ? [{ id, updatedAt: updatedAtOf(head) }] : []
    }
    return (await pMap(ids, timeOf, { concurrency: HEADS_AT_ONCE })).flat()
  }

  async cancel(id: string): Promise<void> {
    await tasksOf(this.services).cancel((await this.get(id)).id, { actor: this.caller.owner })
  }
}

export const delegationOf = (services: Services, caller: Delegator): Delegation => new Tasks(services, caller)
