// Calls a tool, with the context that it is promised.
import type { AgentState, InProgress, Reminder, RunnableTool, ToolContext } from '../../agent/agent'
import { withFilesAsText } from '../../agent/model/parts'
import { parseInput } from '../../agent/tools/input'
import { errorIn, isAnswerLost, outcomeUnknown, wordsOf } from '../../agent/tools/outcome'
import { isWorkflow } from '../../agent/workflow'
import { messageOf, TurnkeepError } from '../../errors'
import type { Obstacle } from '../../protocol/calls/gate'
import { recordAttempt, type AttemptOutcome, type Changes } from '../../protocol/calls/outcomes'
import { pendingOf } from '../../protocol/calls/pending'
import { activeTurn, inOrder } from '../../protocol/draft'
import { keepSources } from '../../protocol/turns/model-steps'
import { hasStatus, keyOf, MAX_UNSETTLED, openCall, roomLeft } from '../../record/calls'
import { UnsavableValueError } from '../../record/errors'
import { derivedOperationId } from '../../record/executions'
import type { Call, ModelCall } from '../../record/head'
import { listInConversation } from '../../record/indexes/index-writes'
import { encodeState } from '../../record/state/checkpoints'
import { toJson } from '../../record/state/savable'
import { resultNotSaved } from '../../words/for-model'
import { callChild } from '../children/child-call'
import { conversationFiles } from '../files/attachments'
import { inheritedFiles } from '../files/inherited-files'
import { checkFile } from '../files/sent-files'
import { checkSource, sourcesOf } from '../replies/sources'
import { retry } from '../retry'
import type { Run } from '../run/run'
import { loadState, perCommit, turnContext } from '../run/turn-context'
import { callWorkflow } from '../tasks/task-tool'
import { TIMED_OUT, within } from '../time-limit'
import { attempt, type Action } from './attempt'
import { sharedMessages, toolCallIdOf } from './call-input'
import { Tokens } from './tokens'
import { toolFor, toolsOf } from './turn-tools'

const MAX_STATUS_LENGTH = 300
const WEEK_SECONDS = 7 * 86_400
const CONVERSION_MS = 3000
const LAST_TIME = 8.64e15

/** Calls that begin together share the values in the state, which is never stored from this copy. */
const sharedState = perCommit(({ thread, services }) => loadState(thread, services.types))

/** Gives what shows a line for a call, for as long as that is in flight. */
async function statusLine(run: Run, executionId: string): Promise<(text: string | undefined) => void> {
  const active = activeTurn(run.thread)
  const body = await run.thread.items.load(active.input.body)
  return (text = '') => {
    const line = String(text).replace(/\s+/g, ' ').trim().slice(0, MAX_STATUS_LENGTH).toWellFormed()
    if (line === '' || run.signal.aborted || !hasStatus(openCall(run.thread.head, executionId), 'inFlight')) return
    // A worker that took the turn over for its tools has shown nothing yet.
    run.live.open(run.thread, active, body)
    run.live.status(line)
  }
}

class StillRunning {
  constructor(
    readonly detail: unknown,
    readonly dueInMs: number,
  ) {}
}

type Reminders = NonNullable<Changes['reminders']>

/** `earlier` are the reminders that the same call has set. */
function checkReminder(
  { services, thread }: Run,
  call: Call,
  reminder: Reminder,
  earlier: Reminders,
): Reminders[number] {
  if (call.replay === 'readOnly') {
    throw new TurnkeepError('invalid_reminder', 'A reminder is an effect, so a "readOnly" tool cannot set one.')
  }
  const now = services.clock.now()
  const at = Math.round('at' in reminder ? new Date(reminder.at).getTime() : now + reminder.inSeconds * 1000)
  const text = 'prompt' in reminder ? reminder.prompt : reminder.text
  if (!(at < LAST_TIME) || typeof text !== 'string' || text.trim() === '') {
    throw new TurnkeepError('invalid_reminder', 'A reminder needs "at" or "inSeconds", and a "prompt" or a "text".')
  }
  // This call's own place is free once it has settled.
  if (earlier.length > roomLeft(thread.head)) {
    const limit = `${MAX_UNSETTLED} unsettled calls and reminders`
    throw new TurnkeepError('too_many_executions', `No reminder was set: this conversation has ${limit} already.`)
  }
  return { at: Math.max(at, now), kind: 'prompt' in reminder ? 'prompt' : 'say', text }
}

const reminderIdOf = (call: Call, index: number): string => `${keyOf(call)}.${index}`

/** `own` are the reminders that the same call has set. */
function mayCancel({ thread }: Run, call: Call, id: string, own: Reminders): boolean {
  if (call.replay === 'readOnly') {
    throw new TurnkeepError('invalid_reminder', 'Cancelling is an effect, so a "readOnly" tool cannot do it.')
  }
  const isOwn = own.some((_reminder, index) => reminderIdOf(call, index) === id)
  return isOwn || pendingOf(thread.head, call.requestedBy).some((one) => one.id === id)
}

/** An AI SDK tool may stream its results, of which the last counts. */
async function lastOf(output: unknown): Promise<unknown> {
  if (typeof output !== 'object' || output === null || !(Symbol.asyncIterator in output)) return output
  let last: unknown
  for await (last of output as AsyncIterable<unknown>);
  return last
}

function outcomeOf(tokens: Tokens, output: unknown, changes: Changes): AttemptOutcome {
  const waiting = output instanceof StillRunning ? output : undefined
  let result: unknown
  let note: string | undefined
  try {
    result = tokens.hideIn(toJson(waiting ? waiting.detail : output, 'the result'))
  } catch (error) {
    // It has run, and calling that a failure would invite the model to run it again.
    note = resultNotSaved(error instanceof UnsavableValueError ? error.message : undefined)
  }
  if (waiting) return { kind: 'inProgress', dueInMs: waiting.dueInMs, result, ...changes }
  return { kind: 'returned', note, result, ...changes }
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

async function actionOf(
  run: Run,
  call: Call,
  { tool, input, value }: { tool: RunnableTool; input: unknown; value: unknown },
): Promise<Action> {
  const { thread } = run
  const { id, requestedBy, approval } = call
  const approvedBy = (approval?.given ?? []).filter(({ lapsed }) => !lapsed).map(({ user }) => ({ ...user }))
  const toolCallId = toolCallIdOf(thread.head, call)
  const tokens = new Tokens(run, requestedBy)
  // None of these changes counts until the tool's result is stored.
  const changes: Changes & { reminders: Reminders; cancels: string[] } = { reminders: [], cancels: [] }
  let changedState: AgentState = {}
  const [messages, state] = await Promise.all([sharedMessages(run), sharedState(run)])
  const [sources, status] = await Promise.all([sourcesOf(run), statusLine(run, id)])
  const context: Omit<ToolContext, 'abortSignal'> = {
    ...turnContext(run, requestedBy),
    ...{ toolCallId, approvedBy, outcomeUnknown },
    idempotencyKey: keyOf(call),
    operationId: derivedOperationId(thread.id, id),
    messages,
    attachments: [...(await conversationFiles(thread)), ...(await inheritedFiles(run))],
    attach: (given) => {
      const file = checkFile(given, (changes.files ??= []))
      tokens.refuseIn(file.name + atob(file.base64))
      changes.files.push(file)
    },
    state: { ...state },
    setState: (patch) => {
      const encoded = encodeState({ ...changedState, ...patch }, run.services.types)
      tokens.refuseIn(encoded.text)
      changedState = { ...changedState, ...patch }
      changes.patch = encoded
    },
    schedule: (asked) => {
      const reminder = checkReminder(run, call, asked, changes.reminders)
      tokens.refuseIn(reminder.text)
      return reminderIdOf(call, changes.reminders.push(reminder) - 1)
    },
    cancel: (wanted) => {
      const isOpen = mayCancel(run, call, wanted, changes.reminders)
      if (isOpen && !changes.cancels.includes(wanted)) changes.cancels.push(wanted)
      return isOpen
    },
    getToken: (connection) => tokens.get(connection),
    cite: (source) => sources.add(tokens.hideIn(checkSource(source))),
    status: (text) => status(tokens.hideIn(String(text ?? ''))),
    inProgress: (detail, { dueInSeconds = WEEK_SECONDS } = {}) => {
      const seconds = dueInSeconds >= 0 ? Math.min(dueInSeconds, 1e10) : WEEK_SECONDS
      return new StillRunning(detail, seconds * 1000) as unknown as InProgress
    },
  }
  const execute: Action = async (abortSignal) => {
    status(call.displayName)
    try {
      const output = await lastOf(await tool.execute(value, { ...context, abortSignal }))
      const reported = errorIn(output)
      if (reported) throw reported
      const outcome = outcomeOf(tokens, output, changes)
      if (outcome.kind !== 'returned' || outcome.result === undefined) return outcome
      return { ...outcome, modelOutput: await modelOutputOf(run, tool, { toolCallId, input, output: outcome.result }) }
    } catch (error) {
      const message = messageOf(tokens.hideIn(wordsOf(error)))
      if (isAnswerLost(error)) return { kind: 'lost', error: message }
      return tokens.signIn ?? { kind: 'threw', error: message }
    }
  }
  return async (abortSignal) => ({ ...(await execute(abortSignal)), personal: tokens.arePersonal || undefined })
}

function notRun(obstacle: Obstacle): Action {
  return () => Promise.resolve({ kind: 'notRun', ...obstacle })
}

async function prepare(run: Run, call: ModelCall): Promise<Action> {
  const { thread, services } = run
  const found = toolFor(await toolsOf(run), call)
  if ('why' in found) return notRun(found)
  const input = await thread.items.load(call.input)
  const parsed = call.unparsed ? await parseInput(found.tool, input) : { value: structuredClone(input) }
  if ('error' in parsed) return notRun({ why: parsed.error })
  if (call.kind === 'child') return callChild(run, call, parsed.value as { task: string })
  await listInConversation(services.records.storage, thread)
  if (isWorkflow(found.tool)) return callWorkflow(run, call, found.tool, input)
  return actionOf(run, call, { ...found, input, value: parsed.value })
}

export async function runTool(run: Run, executionId: string): Promise<void> {
  const call = openCall(run.thread.head, executionId)
  if (!call || call.kind === 'step') return
  // Calling an outage a failure of the tool would use up its approval.
  const { clock } = run.services
  const action = await retry({ clock, otherwise: (error) => notRun({ why: messageOf(error) }) }, () =>
    prepare(run, call),
  )
  await attempt(run, call, action, async (outcome) => {
    const { list } = await sourcesOf(run)
    const result = inOrder(
      (draft) => recordAttempt(draft, call.id, outcome),
      (draft) => keepSources(draft, list),
    )
    // A sub-agent's report reaches the head by a commit of its own, which a rehearsal would miss.
    await (call.kind === 'child' ? run.proceed(result) : run.proceedAhead(result))
  })
}
