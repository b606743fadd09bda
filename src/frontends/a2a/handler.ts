// A2A's methods, for one request of one caller. The SDK's own handler keeps its events in the process, so it is not used.
import * as A2A from '@a2a-js/sdk'
import {
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotCancelableError,
  UnsupportedOperationError,
} from '@a2a-js/sdk/errors'
import type { A2ARequestHandler } from '@a2a-js/sdk/server'
import pMap from 'p-map'
import type { Delegation } from '../../engine/delegation/delegation'
import { isOpen, type DelegatedTask } from '../../engine/delegation/view'
import { WAIT_MS, type Receipt } from '../../engine/door/door'
import { hasCode } from '../../errors'
import type { App } from '../../http/app'
import { ANSWER, answerArtifact, artifactsOf, delegatedMessage, metadataOf, STATES, statusOf, taskOf } from './messages'

const CANCEL_WAIT_MS = 10_000
const [PAGE_SIZE, MAX_PAGE_SIZE] = [50, 100]
const READS_AT_ONCE = 8

type Events = AsyncGenerator<A2A.StreamResponse, void, undefined>

/** The task has ended, or is interrupted as the protocol calls it. */
const isAtRest = ({ state }: DelegatedTask): boolean => STATES[state] !== A2A.TaskState.TASK_STATE_WORKING

const noPush = (): never => {
  throw new PushNotificationNotSupportedError(
    'This agent sends no push notifications. Subscribe to the task, or poll it.',
  )
}

function artifactEvent(
  task: DelegatedTask,
  artifact: A2A.Artifact,
  append: boolean,
  lastChunk: boolean,
): A2A.StreamResponse {
  const value = { taskId: task.id, contextId: task.conversation, artifact, append, lastChunk, metadata: undefined }
  return { payload: { $case: 'artifactUpdate', value } }
}

function statusEvent(task: DelegatedTask): A2A.StreamResponse {
  const value = { taskId: task.id, contextId: task.conversation, status: statusOf(task), metadata: metadataOf(task) }
  return { payload: { $case: 'statusUpdate', value } }
}

export interface Visit {
  tasks: Delegation
  app: App
  card: object
  /** Aborts when a stream's client has gone, or its time is up. */
  signal: AbortSignal
  /** Gives what to throw in place of an error, whose own text the SDK would send to the caller. */
  refusal(error: unknown): Error
  audit(action: string, fields: Record<string, unknown>): void
}

export class Handler implements A2ARequestHandler {
  /** What this stream has sent of the answer's text. */
  #sent = ''

  constructor(private readonly visit: Visit) {}

  async #guarded<T>(work: () => Promise<T>): Promise<T> {
    return work().catch((error: unknown) => Promise.reject(this.visit.refusal(error)))
  }

  async #artifacts(task: DelegatedTask): Promise<A2A.Artifact[]> {
    return isOpen(task) ? [] : artifactsOf(task, await this.visit.tasks.products(task))
  }

  async #whole(task: DelegatedTask, historyLength?: number): Promise<A2A.Task> {
    return taskOf(task, await this.#artifacts(task), historyLength)
  }

  async #send({ message, configuration }: A2A.SendMessageRequest, runForMs: number): Promise<Receipt> {
    if (configuration?.taskPushNotificationConfig) noPush()
    const receipt = await this.visit.tasks.send(delegatedMessage(message), runForMs)
    this.visit.audit('task.start', { threadId: receipt.threadId })
    return receipt
  }

  sendMessage(request: A2A.SendMessageRequest): Promise<A2A.Task> {
    return this.#guarded(async () => {
      const { returnImmediately, historyLength } = request.configuration ?? {}
      const { threadId: id } = await this.#send(request, returnImmediately ? 0 : WAIT_MS)
      const { tasks } = this.visit
      return this.#whole(await (returnImmediately ? tasks.get(id) : tasks.until(id, isAtRest, WAIT_MS)), historyLength)
    })
  }

  /** The text that the model is writing, if the message's turn runs on this instance. */
  async *#liveText(task: DelegatedTask, receipt: Receipt): Events {
    const { app, signal } = this.visit
    if (app.agent.output || receipt.duplicate) return
    try {
      for await (const turn of app.engine.watch(receipt, signal)) {
        if ('liveText' in turn && turn.liveText && turn.liveText !== this.#sent)
          yield this.#answer(task, turn.liveText, false)
      }
    } catch (error) {
      if (!hasCode(error, 'turn_still_running')) throw error
    }
  }

  /** A text that does not go on from what was sent, as after a tool's call, takes its place. */
  #answer(task: DelegatedTask, text: string, isLast: boolean): A2A.StreamResponse {
    const append = this.#sent !== '' && text.startsWith(this.#sent)
    const chunk = append ? text.slice(this.#sent.length) : text
    this.#sent = text
    return artifactEvent(task, answerArtifact(chunk), append, isLast)
  }

  async *#changes(known: DelegatedTask, isLast: (task: DelegatedTask) => boolean): Events {
    const { tasks, signal } = this.visit
    for await (const task of tasks.watch(known.id, signal)) {
      for (const artifact of await this.#artifacts(task)) {
        const content = artifact.parts[0]?.content
        const isText = artifact.artifactId === ANSWER && content?.$case === 'text'
        yield isText ? this.#answer(task, content.value, true) : artifactEvent(task, artifact, false, true)
      }
      if (isLast(task) || task.note !== known.note || task.reply !== known.reply) yield statusEvent(task)
      if (isLast(task)) return
      known = task
    }
  }

  async *sendMessageStream(request: A2A.SendMessageRequest): Events {
    try {
      const receipt = await this.#send(request, WAIT_MS)
      const task = await this.visit.tasks.get(receipt.threadId)
      yield { payload: { $case: 'task', value: taskOf(task, [], request.configuration?.historyLength) } }
      yield* this.#liveText(task, receipt)
      yield* this.#changes(task, isAtRest)
    } catch (error) {
      throw this.visit.refusal(error)
    }
  }

  async *resubscribe({ id }: A2A.SubscribeToTaskRequest): Events {
    try {
      const task = await this.visit.tasks.get(String(id))
      if (!isOpen(task)) throw new UnsupportedOperationError('The task has ended. Get it for its outcome.')
      this.visit.audit('task.read', { threadId: task.id })
      yield { payload: { $case: 'task', value: taskOf(task, []) } }
      yield* this.#changes(task, (latest) => !isOpen(latest))
    } catch (error) {
      throw this.visit.refusal(error)
    }
  }

  getTask({ id, historyLength }: A2A.GetTaskRequest): Promise<A2A.Task> {
    return this.#guarded(async () => {
      const task = await this.visit.tasks.get(String(id))
      this.visit.audit('task.read', { threadId: task.id })
      return this.#whole(task, historyLength)
    })
  }

  cancelTask({ id }: A2A.CancelTaskRequest): Promise<A2A.Task> {
    return this.#guarded(async () => {
      const { tasks } = this.visit
      await tasks.cancel(String(id))
      const task = await tasks.until(id, ({ state }) => state !== 'working', CANCEL_WAIT_MS)
      if (!isOpen(task) && task.state !== 'cancelled') throw new TaskNotCancelableError('The task had ended already.')
      return this.#whole(task)
    })
  }

  listTasks(request: A2A.ListTasksRequest): Promise<A2A.ListTasksResponse> {
    return this.#guarded(async () => {
      const { tasks, audit } = this.visit
      const { contextId, status, statusTimestampAfter, pageToken, pageSize = PAGE_SIZE, historyLength } = request
      const after = statusTimestampAfter ? Date.parse(statusTimestampAfter) : 0
      if (Number.isNaN(after)) throw new RequestMalformedError('"statusTimestampAfter" is a time in ISO 8601.')
      if (status === A2A.TaskState.UNRECOGNIZED) throw new RequestMalformedError('"status" names no state of a task.')
      if (pageToken && !/^[\d:.TZ-]{24}_[\da-f]{32}$/.test(pageToken))
        throw new RequestMalformedError('"pageToken" is not one that this list gave.')
      if (!(Number.isInteger(pageSize) && pageSize >= 1 && pageSize <= MAX_PAGE_SIZE))
        throw new RequestMalformedError(`"pageSize" is from 1 to ${MAX_PAGE_SIZE}.`)

      const find = (id: string): Promise<DelegatedTask[]> =>
        tasks.get(id).then(
          (task) => [task],
          (error: unknown) => (hasCode(error, 'task_not_found') ? [] : Promise.reject(error as Error)),
        )
      const isOfStatus = async (id: string): Promise<boolean> =>
        !status || (await find(id)).some(({ state }) => STATES[state] === status)

      // A token is a place in the order, so a page can go on after a task that has changed or been erased since.
      const recent = (await tasks.list(contextId)).filter(({ updatedAt }) => Date.parse(updatedAt) >= after)
      const fit = await pMap(recent, ({ id }) => isOfStatus(id), { concurrency: READS_AT_ONCE })
      const matching = recent.flatMap(({ id, updatedAt }, index) => (fit[index] ? `${updatedAt}_${id}` : []))
      const rest = matching
        .filter((place) => !pageToken || place < pageToken)
        .sort()
        .reverse()
      const page = rest.slice(0, pageSize).map((place) => place.slice(place.indexOf('_') + 1))
      const shown = async (task: DelegatedTask): Promise<A2A.Task> =>
        request.includeArtifacts ? this.#whole(task, historyLength) : taskOf(task, [], historyLength)
      const found = (await pMap(page, find, { concurrency: READS_AT_ONCE })).flat()
      audit('tasks.list', { threadIds: page })
      return {
        ...{ tasks: await pMap(found, shown, { concurrency: 1 }), pageSize, totalSize: matching.length },
        nextPageToken: rest.length > pageSize ? (rest[pageSize - 1] ?? '') : '',
      }
    })
  }

  getAgentCard = async (): Promise<A2A.AgentCard> => A2A.AgentCard.fromJSON(this.visit.card)

  getAuthenticatedExtendedAgentCard(): never {
    throw new UnsupportedOperationError('This agent has no extended card.')
  }

  createTaskPushNotificationConfig = noPush
  getTaskPushNotificationConfig = noPush
  listTaskPushNotificationConfigs = noPush
  deleteTaskPushNotificationConfig = noPush
}
