// What the model is told of inputs and executions.
import type { ToolResultPart } from 'ai'
import { toolNamed } from '../agent/define-agent'
import type { TurnDraft } from '../engine/services'
import { TIMED_OUT, within } from '../engine/time-limit'
import { packMessage } from '../record/codec'
import { openExecution, operationIdOf } from '../record/executions'
import type { ActiveTurn, InputBody, OpenCall, StoredExecution, StoredMessage } from '../record/head'
import type { DatedMessage } from '../record/history'
import { readLog } from '../record/segment-log'
import type { Thread } from '../record/thread'

type Output = ToolResultPart['output']

/** Marks what Turnkeep itself says in the user's role, which is the one role that every model takes at any point. */
const MARK = '[Turnkeep]'
/** A tool's `toModelOutput` runs within a commit, and holds up the thread's other commits. */
const CONVERSION_MS = 3000

export function notice(text: string): { role: 'user'; content: string } {
  return { role: 'user', content: `${MARK} ${text}` }
}

export function shorten(text: string, limit: number): string {
  if (text.length <= limit) return text
  return `${text.slice(0, limit).toWellFormed()}… [shortened: ${text.length - limit} more characters]`
}

function spokenText({ text, value, attachments = [] }: InputBody): string {
  const lines = [
    text,
    value === undefined ? '' : `[Submitted a card with ${shorten(JSON.stringify(value), 8000)}]`,
    ...attachments.map(({ name, contentType }) => `[Attached ${JSON.stringify(name ?? 'a file')} (${contentType})]`),
  ]
  return lines.filter((line) => line !== '').join('\n')
}

/** The messages with which an input opens its turn. */
function openingMessages({ head }: Thread, { input }: ActiveTurn, body: InputBody): StoredMessage[] {
  if (body.messages) return body.messages
  if (input.kind === 'prompt') return [notice(body.text)]
  const text = input.kind === 'message' ? spokenText(body) : ''
  if (text === '') return []
  const speaker = head.conversation?.isGroup && input.user?.name?.replace(/\s+/g, ' ')
  // A person's words must not pass for a notice, such as one that says that a request was approved.
  const content = (speaker ? `${speaker}: ${text}` : text).replace(/\[(\s*turnkeep\s*)\]/gi, '($1)')
  return [{ role: 'user', content }]
}

/** The turn's messages so far, which are not yet in the history. */
export async function turnMessages(thread: Thread, active: ActiveTurn): Promise<DatedMessage[]> {
  const opening = openingMessages(thread, active, await thread.items.load(active.input.body))
  return [...opening.map((data) => ({ data, at: active.startedAt })), ...(await readLog(thread.items, active.messages))]
}

export function addTurnMessage({ now }: TurnDraft, { messages }: ActiveTurn, data: StoredMessage): void {
  messages.tail.push({ position: 0, at: now, data })
}

const json = (value: unknown): Output => ({ type: 'json', value: value as never })

async function resultOutput(draft: TurnDraft, execution: StoredExecution, toolCallId: string): Promise<Output> {
  const { items, rules } = draft
  if (!execution.result) return json({ status: 'completed', note: execution.error })
  const output = await items.load(execution.result)
  const tool = toolNamed(rules.agent, execution.toolName)
  if (tool?.toModelOutput && !execution.resolvedBy) {
    const input = await items.load(execution.input)
    try {
      const shown = Promise.resolve(tool.toModelOutput({ toolCallId, input, output }))
      const converted = await within(rules.clock, CONVERSION_MS, shown)
      if (converted !== TIMED_OUT) return converted
    } catch {
      // The tool has run, and the model is better served by its plain result than by an error.
    }
  }
  if (execution.error) return json({ result: output, note: execution.error })
  return typeof output === 'string' ? { type: 'text', value: output } : json(output)
}

async function outputOf(draft: TurnDraft, execution: StoredExecution, toolCallId: string): Promise<Output> {
  const later = 'You will be told the outcome in a later message. Do not call the tool again for this.'
  switch (execution.status) {
    case 'completed':
      return resultOutput(draft, execution, toolCallId)
    case 'awaitingApproval':
      return json({ status: 'pending', waitingFor: 'approval', note: `It has not run: approval was asked. ${later}` })
    case 'waiting':
      if (execution.waiting?.for === 'signIn') {
        return json({ status: 'pending', waitingFor: 'signIn', note: `The user was asked to sign in. ${later}` })
      }
      return json({
        ...{ status: 'pending', waitingFor: 'operation', operationId: operationIdOf(draft.id, execution) },
        detail: execution.result && (await draft.items.load(execution.result)),
        note: `It has started and is in progress. ${later}`,
      })
    case 'unknown':
      return json({
        status: 'unknown',
        note: 'The call was interrupted. It may or may not have taken effect. Tell the user so, and assume neither.',
      })
    case 'denied': {
      const expired = execution.approval?.decision === 'expired'
      return json({ status: 'denied', note: `It did not run: ${expired ? 'the request expired' : 'it was denied'}.` })
    }
    default:
      return { type: 'error-text', value: execution.error ?? 'The tool failed.' }
  }
}

async function reportOf(draft: TurnDraft, call: OpenCall): Promise<Output> {
  const execution = openExecution(draft.head, call.executionId)
  if (!execution) return { type: 'error-text', value: call.refusal ?? 'The tool did not run.' }
  const output = await outputOf(draft, execution, call.callId ?? execution.id)
  // About an eighth of the window. The ledger keeps the result whole.
  const limit = Math.min(Math.floor(draft.rules.contextTokens / 2), 48_000)
  const value = 'value' in output ? output.value : output
  const text = typeof value === 'string' ? value : JSON.stringify(value)
  if (text.length <= limit) return output
  return { type: output.type.startsWith('error') ? 'error-text' : 'text', value: shorten(text, limit) }
}

/** Turns the open calls into messages, once none of them has still to run. */
export async function reportCalls(draft: TurnDraft, active: ActiveTurn): Promise<void> {
  const results: ToolResultPart[] = []
  for (const call of active.calls) {
    const { callId: toolCallId, toolName } = call
    const output = await reportOf(draft, call)
    const execution = openExecution(draft.head, call.executionId)
    if (toolCallId !== undefined) {
      results.push({ type: 'tool-result', toolCallId, toolName, output })
    } else if (execution) {
      const input = shorten(await draft.items.payloadText(execution.input), 1000)
      const outcome = JSON.stringify('value' in output ? output.value : output)
      const text = `Your earlier call of ${toolName} with ${input} is now ${execution.status}: ${outcome}\nTell the user.`
      addTurnMessage(draft, active, notice(text))
    }
  }
  if (results.length > 0) addTurnMessage(draft, active, packMessage({ role: 'tool', content: results }))
  active.calls = []
}
