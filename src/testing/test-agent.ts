import { randomUUID } from 'node:crypto'
import type { Agent, AgentState, Attachment } from '../agent/agent'
import { durationMs, type Duration } from '../agent/duration'
import { clientNamed } from '../agent/time-zone'
import type { PersonsAnswer } from '../engine/door/door'
import type { Engine } from '../engine/engine'
import { hasCode, TurnkeepError } from '../errors'
import type { ApprovalReply, Conversation } from '../record/head'
import { threadIdFor } from '../record/names'
import type { Message, ThreadEvent, ToolExecution, User } from '../record/views'
import type { StorageV2 } from '../storage/contract'
import { describeProblems } from '../words/for-people'
import { TestApp, type TestOptions } from './test-app'
import type { TestReply } from './test-channel'
import { testTasks, type TestTasks } from './test-tasks'
import { isOwnRequest, ownRequest, whyNotAsked } from './why-not-asked'

export type TestDuration = Duration

const CHANNEL = 'test'
/** What a channel's request leaves for a turn. Whatever may take longer goes to the worker. */
const REQUEST_MS = 8000

type Given<Answer> = Answer extends unknown ? Omit<Answer, 'executionId' | 'by'> : never

/** Runs an agent in this process, on a virtual clock, and gives the chat of a user whose id is `user`. */
export function testAgent<State extends object = AgentState>(
  agent: Agent<State>,
  options: TestOptions = {},
): TestAgent<State> {
  return new TestAgent(new TestApp(agent as Agent, options), { id: 'user' })
}

/** One person's view of one conversation. Each action waits for all that follows, and gives the replies that came here. */
export class TestAgent<State extends object = AgentState> {
  readonly threadId: string
  readonly #app: TestApp
  readonly #user: User
  readonly #conversation: Conversation

  /** @internal */
  constructor(app: TestApp, user: User, group?: string) {
    const conversationId = group === undefined ? `user:${user.id}` : `group:${group}`
    const isGroup = group !== undefined
    this.#app = app
    this.#user = user
    this.#conversation = { channelId: CHANNEL, conversationId, isGroup, user: isGroup ? undefined : user }
    this.threadId = threadIdFor(CHANNEL, conversationId)
  }

  /** Another person in a group, or in their own chat, where they can be asked to approve from now on. */
  as(user: string | User, { group }: { group?: string } = {}): TestAgent<State> {
    const person = typeof user === 'string' ? { id: user } : user
    if (!person?.id?.trim()) throw new TurnkeepError('invalid_test', 'A user is an id, or an object with an "id".')
    const other = new TestAgent<State>(this.#app, person, group)
    if (group === undefined) this.#app.install(other.threadId, other.#conversation)
    return other
  }

  /** `value` is what a card submitted. An attachment with `bytes` is a file. `timeZone` and `locale` are the client's. */
  say(
    text: string,
    {
      timeZone,
      locale,
      ...more
    }: { value?: unknown; attachments?: Attachment[]; timeZone?: string; locale?: string } = {},
  ): Promise<TestReply[]> {
    const { threadId } = this
    const attachments = more.attachments?.map((attachment) => this.#app.channel.upload(attachment))
    const client = clientNamed({ timeZone, locale })
    if (timeZone && !client?.timeZone) throw new TurnkeepError('invalid_test', `"${timeZone}" is no IANA time zone.`)
    const body = { ...more, ...(attachments && { attachments }), ...(client && { client }), text }
    const input = { id: randomUUID(), kind: 'message', body, user: this.#user } as const
    const submission = { ...input, threadId, conversation: this.#conversation, address: { to: threadId } }
    let onAccepted!: () => void
    this.#app.accepting.set(threadId, new Promise((resolve) => (onAccepted = () => resolve())))
    return this.#request(async (engine) => {
      const receipt = await engine.submit(submission, { runForMs: REQUEST_MS, caller: 'watches' }).finally(onAccepted)
      await receipt.worked
    })
  }

  /** Stops the running turn, as the user's Stop button does. Call it while a `say` has not been awaited. */
  stop(): Promise<TestReply[]> {
    const accepted = this.#app.accepting.get(this.threadId)
    return this.#request(async (engine) => {
      await accepted
      if (await engine.threads.get(this.threadId)) await engine.cancel(this.threadId)
    })
  }

  /** Without an execution's id, the oldest open request that was sent to this conversation. `input` has the fields to change. */
  async approve(which?: string | { executionId?: string; input?: Record<string, unknown> }): Promise<TestReply[]> {
    const { executionId, input } = typeof which === 'string' ? { executionId: which } : (which ?? {})
    const card = await this.#card('approval', executionId)
    const call = await this.#app.stores.executions.get(card.threadId, card.executionId)
    if (call?.status === 'awaitingApproval' && isOwnRequest(call, this.#user))
      throw new TurnkeepError('not_an_approver', ownRequest(call, this.#user))
    return this.#settle(card, { kind: 'approval', approved: true, input, revision: card.revision })
  }

  async deny(which?: string | { executionId?: string; reason?: string }): Promise<TestReply[]> {
    const { executionId, reason } = typeof which === 'string' ? { executionId: which } : (which ?? {})
    return this.#settle(await this.#card('approval', executionId), { kind: 'approval', approved: false, reason })
  }

  /** Fills in the oldest open form that this person was asked. A value that is refused throws `invalid_value`. */
  async answer(value: Record<string, unknown>, executionId?: string): Promise<TestReply[]> {
    return this.#settle(await this.#card('form', executionId), { kind: 'form', value })
  }

  /** From now on `getToken(connection)` gives this user the token, and the calls that waited for it run. */
  signIn(connection: string, token = 'test-token'): Promise<TestReply[]> {
    this.#app.channel.signIn(this.#user.id, connection, token)
    return this.#request(async (engine) => {
      if (await engine.threads.get(this.threadId)) await engine.signedIn(this.threadId, this.#user.id, connection)
    })
  }

  /** As an outside system does with `POST /api/operations/{operationId}`. */
  complete(operationId: string, outcome: { result: unknown } | { error: string }): Promise<TestReply[]> {
    return this.#request((engine) => engine.completeOperation(operationId, outcome))
  }

  /** The calls and steps whose outcome is unknown, in every chat, task and sub-agent of the test. */
  async unknownCalls(): Promise<ToolExecution[]> {
    return (await this.#app.executions()).filter(({ status }) => status === 'unknown')
  }

  /** As an operator does: says what became of an unknown call or step, or has it run again. */
  async resolve(
    executionId: string,
    outcome: { result: unknown } | { error: string } | { retry: true },
  ): Promise<TestReply[]> {
    const call = (await this.unknownCalls()).find(({ id }) => id === executionId)
    if (!call) throw new TurnkeepError('invalid_test', `No unknown call has the id ${executionId}. See unknownCalls().`)
    const resolution = { ...outcome, ifUpdatedAt: Date.parse(call.updatedAt) }
    return this.#request((engine) =>
      engine.settle(call.threadId, { kind: 'call', executionId, resolution }).catch((error: unknown) => {
        // The request is repeated after a fault, and the first may have been stored.
        if (!hasCode(error, 'execution_not_resolvable') && !hasCode(error, 'concern_changed')) throw error
      }),
    )
  }

  /** Moves the clock, and runs all that falls due. Called while another action waits, it also times out hung work. */
  async advance(duration: TestDuration): Promise<TestReply[]> {
    const ms = durationMs(duration, 'advance()', 'invalid_test')
    // A schedule may write first.
    if (!this.#conversation.isGroup && !this.#app.accepting.has(this.threadId))
      this.#app.install(this.threadId, this.#conversation)
    return this.#act(() => this.#app.pace.skip(ms))
  }

  /** Ends the running build, whatever it is doing, and starts this one on the same data. */
  deploy<Next extends object>(agent: Agent<Next>, { model }: Pick<TestOptions, 'model'> = {}): Promise<TestReply[]> {
    return this.#act(() => this.#app.deploy(agent as Agent, model))
  }

  /** Each method waits for all that follows from it, and gives the task as it then stands. */
  get tasks(): TestTasks {
    // A task may write first.
    if (!this.#conversation.isGroup && !this.#app.accepting.has(this.threadId))
      this.#app.install(this.threadId, this.#conversation)
    return testTasks(this.#app)
  }

  /** All that this conversation has got. */
  get replies(): TestReply[] {
    return this.#app.channel.delivered.filter(({ to }) => to === this.threadId).map(({ reply }) => reply)
  }

  get now(): Date {
    return new Date(this.#app.time.now)
  }

  /** What tools and handlers have as `storage`. */
  get storage(): StorageV2 {
    return this.#app.dataStorage
  }

  async state(): Promise<State> {
    return (await this.#app.stores.state.load<State>(this.threadId)) ?? ({} as State)
  }

  history(): Promise<Message[]> {
    return this.#app.stores.messages.getHistory(this.threadId)
  }

  /** Tool calls and steps, oldest first. */
  executions(): Promise<ToolExecution[]> {
    return this.#app.stores.executions.list(this.threadId)
  }

  /** The thread's export, which `replayTurn` takes. */
  async export(): Promise<unknown> {
    let json = ''
    await this.#request(async (engine) => {
      json = ''
      for await (const piece of (await engine.threads.export(this.threadId)) ?? ['null']) json += piece
    })
    return JSON.parse(json)
  }

  /** The journal, which also says why a turn failed. */
  async events(): Promise<ThreadEvent[]> {
    return (await this.#app.stores.events.getEvents(this.threadId)).map(({ event }) => event)
  }

  async #settle({ threadId, executionId }: ApprovalReply, answer: Given<PersonsAnswer>): Promise<TestReply[]> {
    const by = { ...this.#user, memberOf: [this.threadId] }
    return this.#request(async (engine) => {
      const { problems } = await engine.settle(threadId, { ...answer, executionId, by })
      if (problems) throw new TurnkeepError('invalid_value', describeProblems(problems))
    })
  }

  /** A request that was changed and asked again has several cards, of which the newest counts. */
  async #card(kind: 'approval' | 'form', executionId: string | undefined): Promise<ApprovalReply> {
    const { channel, stores } = this.#app
    const cards = channel.approvals.filter(({ form }) => Boolean(form) === (kind === 'form'))
    for (const card of cards) {
      const isMeant =
        executionId === undefined
          ? card.to === this.threadId &&
            (await stores.executions.get(card.threadId, card.executionId))?.status === 'awaitingApproval'
          : card.executionId === executionId
      if (isMeant) return cards.findLast((other) => other.executionId === card.executionId) ?? card
    }
    // Someone who had no chat when they were asked finds the form as they would through `/api/requests`.
    let listed: ApprovalReply[] = []
    if (kind === 'form') await this.#request(async (engine) => (listed = await engine.requests.waitingFor(this.#user)))
    const form = listed.find((one) => one.form && (executionId ?? one.executionId) === one.executionId)
    if (form) return form
    const problem =
      executionId === undefined
        ? `No ${kind} is open in the chat of "${this.#user.id}"`
        : `No ${kind} was sent for ${executionId}`
    throw new TurnkeepError('invalid_test', `${problem}. ${await whyNotAsked(this.#app, kind, this.#user)}`)
  }

  #request(send: (engine: Engine) => Promise<unknown>): Promise<TestReply[]> {
    return this.#act(() => this.#app.request(send))
  }

  async #act(action: () => unknown): Promise<TestReply[]> {
    const { length } = this.replies
    await this.#app.act(action)
    return this.replies.slice(length)
  }
}
