// Calls a tool, with the context that it is promised.
import type { AgentState, InProgress, Reminder, ToolContext } from '../../agent/agent'
import { toolNamed, type RunnableTool } from '../../agent/define-agent'
import { withFilesAsText } from '../../agent/model/parts'
import { parseInput } from '../../agent/tool-input'
import { messageOf, TurnkeepError } from '../../errors'
import type { Effects, Ending } from '../../protocol/endings'
import { OWNER_PATIENCE_MS } from '../../protocol/lease'
import { encodeState } from '../../record/checkpoints'
import { UnsavableValueError } from '../../record/errors'
import { derivedOperationId, MAX_UNSETTLED, openCalls, openExecution, roomLeft } from '../../record/executions'
import type { Execution } from '../../record/head'
import { toJson } from '../../record/savable'
import { StorageServiceError } from '../../storage/errors'
import { conversationOf } from '../model/conversation'
import type { Run } from '../run'
import { persistently, TIMED_OUT, within } from '../time-limit'
import { loadState, turnContext } from '../turn-context'
import { attempt, type Effect } from './attempt'

const WEEK_SECONDS = 7 * 86_400
const CONVERSION_MS = 3000
const LAST_TIME = 8.64e15

class StillRunning {
  constructor(
    readonly detail: unknown,
    readonly dueInMs: number,
  ) {}
}

/** What a tool does through its context. None of it counts until its result is stored. */
class Call {
  readonly effects: Effects & Required<Pick<Effects, 'reminders'>> = { reminders: [] }
  signIn: Extract<Ending, { kind: 'signIn' }> | undefined
  readonly #tokens: string[] = []
  #patch: AgentState = {}

  constructor(
    private readonly run: Run,
    private readonly execution: Execution,
  ) {}

  setState(patch: AgentState): void {
    const merged = { ...this.#patch, ...patch }
    const encoded = encodeState(merged, this.run.services.types)
    this.#refuseTokens(encoded.text)
    this.#patch = merged
    this.effects.patch = encoded
  }

  schedule(reminder: Reminder): void {
    const now = this.run.services.clock.now()
    const at = Math.round('at' in reminder ? new Date(reminder.at).getTime() : now + reminder.inSeconds * 1000)
    const [kind, text] =
      'prompt' in reminder ? (['prompt', reminder.prompt] as const) : (['say', reminder.text] as const)
    if (!(at < LAST_TIME) || typeof text !== 'string' || text.trim() === '') {
      throw new TurnkeepError('invalid_reminder', 'A reminder needs "at" or "inSeconds", and a "prompt" or a "text".')
    }
    // This execution's own place is free once it has settled.
    if (this.effects.reminders.length > roomLeft(this.run.thread.head)) {
      const limit = `${MAX_UNSETTLED} unsettled calls and reminders`
      throw new TurnkeepError('too_many_executions', `No reminder was set: this conversation has ${limit} already.`)
    }
    this.#refuseTokens(text)
    this.effects.reminders.push({ at: Math.max(at, now), kind, text })
  }

  async getToken(connection: string): Promise<string> {
    const { services, thread } = this.run
    const { address } = thread.head.chat
    const user = this.execution.requestedBy
    if (!user || !address || !services.channel.signIn) {
      throw new TurnkeepError('sign_in_unavailable', 'Signing in needs a user who is chatting through Bot Service.')
    }
    const answer = await services.channel.signIn({ threadId: thread.id, address, user, connection })
    if ('token' in answer) {
      this.#tokens.push(answer.token)
      return answer.token
    }
    this.signIn = { kind: 'signIn', connection, card: answer.card }
    throw new TurnkeepError('sign_in_required', 'The user has been asked to sign in. The tool then runs again.')
  }

  /** A token that finds its way into a result or an error is neither stored nor shown to the model. */
  withoutTokens<T>(json: T): T {
    if (this.#tokens.length === 0) return json
    const hide = (text: string, token: string): string => text.replaceAll(JSON.stringify(token).slice(1, -1), '[token]')
    return JSON.parse(this.#tokens.reduce(hide, JSON.stringify(json))) as T
  }

  #refuseTokens(text: string): void {
    if (!this.#tokens.some((token) => text.includes(token))) return
    throw new TurnkeepError('token_not_storable', 'A token is never stored. Ask for it again when you need it.')
  }
}

/** An AI SDK tool may stream its results, of which the last counts. */
async function lastOf(output: unknown): Promise<unknown> {
  if (typeof output !== 'object' || output === null || !(Symbol.asyncIterator in output)) return output
  let last: unknown
  for await (last of output as AsyncIterable<unknown>);
  return last
}

function endingOf(call: Call, output: unknown): Ending {
  const waiting = output instanceof StillRunning ? output : undefined
  let result: unknown
  let note: string | undefined
  try {
    result = call.withoutTokens(toJson(waiting ? waiting.detail : output, 'the result'))
  } catch (error) {
    // It has run, and calling that a failure would invite the model to run it again.
    note = `The tool ran. ${error instanceof UnsavableValueError ? error.message : 'Its result could not be saved.'}`
  }
  const kind = waiting
    ? ({ kind: 'inProgress', dueInMs: waiting.dueInMs } as const)
    : ({ kind: 'returned', note } as const)
  return { ...kind, result, ...call.effects }
}

/** The tool has run, so if its `toModelOutput` fails, the model is better served by the plain result than by an error. */
async function modelOutputOf(
  { services }: Run,
  tool: RunnableTool,
  call: { toolCallId: string; input: unknown; output: unknown },
): Promise<unknown> {
  if (!tool.toModelOutput) return undefined
  try {
    const converted = await within(
      services.clock,
      CONVERSION_MS,
      Promise.resolve(tool.toModelOutput(structuredClone(call))),
    )
    return converted === TIMED_OUT ? undefined : toJson(withFilesAsText(converted), 'the output')
  } catch {
    return undefined
  }
}

async function prepare(run: Run, execution: Execution): Promise<Effect> {
  const { thread, services } = run
  const { id, toolName } = execution
  const tool = toolNamed(services.agent, toolName)
  if (!tool) throw new Error('The tool no longer exists.')
  const stored = await thread.items.load(execution.input)
  const parsed = execution.run.unparsed ? await parseInput(tool, stored) : { value: stored }
  if ('error' in parsed) throw new Error(parsed.error)

  const call = new Call(run, execution)
  const toolCallId = openCalls(thread.head).find(({ executionId }) => executionId === id)?.callId ?? id
  const { history, turn } = await conversationOf(thread)
  const context: Omit<ToolContext, 'abortSignal'> = {
    ...turnContext(run, execution.requestedBy),
    idempotencyKey: id,
    operationId: derivedOperationId(thread.id, id),
    toolCallId,
    messages: [...history, ...turn],
    state: await loadState(thread, services.types),
    setState: (patch) => call.setState(patch),
    schedule: (reminder) => call.schedule(reminder),
    getToken: (connection) => call.getToken(connection),
    inProgress: (detail, { dueInSeconds = WEEK_SECONDS } = {}) => {
      const seconds = dueInSeconds >= 0 ? Math.min(dueInSeconds, 1e10) : WEEK_SECONDS
      return new StillRunning(detail, seconds * 1000) as unknown as InProgress
    },
  }
  return async (abortSignal) => {
    try {
      const ending = endingOf(call, await lastOf(await tool.execute(parsed.value, { ...context, abortSignal })))
      if (ending.kind !== 'returned' || ending.result === undefined) return ending
      return {
        ...ending,
        modelOutput: await modelOutputOf(run, tool, { toolCallId, input: stored, output: ending.result }),
      }
    } catch (error) {
      return (
        call.signIn ?? {
          kind: 'threw',
          error: messageOf(call.withoutTokens(String((error as Error)?.message ?? error))),
        }
      )
    }
  }
}

export async function runTool(run: Run, executionId: string): Promise<void> {
  const execution = openExecution(run.thread.head, executionId)
  if (!execution?.run) return
  const effect = await persistently(run.services.clock, OWNER_PATIENCE_MS, () =>
    prepare(run, execution).catch((error: unknown): Effect => {
      // Calling this a failure of the tool would use up its approval, or wipe out an earlier `unknown`.
      if (error instanceof StorageServiceError) throw error
      return () => Promise.resolve({ kind: 'threw', error: `The tool did not run. ${messageOf(error)}` })
    }),
  )
  await attempt(run, execution, effect, (change) => run.proceed(change))
}
