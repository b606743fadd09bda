// What the model is told of the calls that it made.
import type { ToolResultPart } from 'ai'
import { asFile, textPart, type ResultItem } from '../../agent/model/parts'
import { openExecution, operationIdOf } from '../../record/executions'
import type { ActiveTurn, Execution, OpenCall } from '../../record/head'
import { packMessage } from '../../record/state/codec'
import { takeFromChildren } from '../children/child-turns'
import type { TurnDraft } from '../draft'
import { move } from '../moves'
import { addTurnMessage, notice, shorten } from '../turns/prompt'
import { applyPatches } from '../turns/turn-state'
import { noteReported } from './doubts'

type Output = ToolResultPart['output']

const json = (value: unknown): Output => ({ type: 'json', value: value as never })

async function resultOutput({ items }: TurnDraft, execution: Execution<'completed'>): Promise<Output> {
  if (execution.modelOutput) return (await items.load(execution.modelOutput)) as Output
  if (!execution.result) return json({ status: 'completed', note: execution.error })
  const output = await items.load(execution.result)
  if (execution.error) return json({ result: output, note: execution.error })
  return typeof output === 'string' ? { type: 'text', value: output } : json(output)
}

async function outputOf(draft: TurnDraft, execution: Execution): Promise<Output> {
  const later = 'You will be told the outcome in a later message. Do not call the tool again for this.'
  switch (execution.status) {
    case 'completed':
      return resultOutput(draft, execution)
    case 'awaitingApproval':
      return json({ status: 'pending', waitingFor: 'approval', note: `It has not run: approval was asked. ${later}` })
    case 'waiting':
      if (execution.waiting.for === 'signIn') {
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
        reason: execution.error,
        note: 'The call was interrupted. It may or may not have taken effect. Tell the user so, and assume neither.',
      })
    // An operator has asked for it to run again, too late for a turn that is ending.
    case 'pending':
      return json({ status: 'unknown', note: `The call was interrupted, and may have taken effect. ${later}` })
    case 'denied': {
      const expired = execution.approval?.decision === 'expired'
      return json({ status: 'denied', note: `It did not run: ${expired ? 'the request expired' : 'it was denied'}.` })
    }
    default:
      return { type: 'error-text', value: execution.status === 'failed' ? execution.error : 'The tool failed.' }
  }
}

async function reportOf(draft: TurnDraft, call: OpenCall): Promise<Output> {
  const execution = openExecution(draft.head, call.executionId)
  if (!execution?.run) return { type: 'error-text', value: call.refusal ?? 'The tool did not run.' }
  const output = await outputOf(draft, execution)
  // About an eighth of the window. The ledger keeps the result whole.
  const limit = Math.min(Math.floor(draft.rules.contextTokens / 2), 48_000)
  if (output.type === 'content') {
    // Images and files cost what they cost, and are of no use in part.
    let room = limit
    const fitted = (item: ResultItem): ResultItem => {
      if (item.type !== 'text') return item
      const text = shorten(item.text, room)
      room = Math.max(0, room - text.length)
      return { ...item, text }
    }
    return { ...output, value: output.value.map(fitted) }
  }
  const value = 'value' in output ? output.value : output
  const text = typeof value === 'string' ? value : JSON.stringify(value)
  if (text.length <= limit) return output
  return { type: output.type.startsWith('error') ? 'error-text' : 'text', value: shorten(text, limit) }
}

/** Turns the open calls into messages, once none of them has still to run. */
export async function reportCalls(draft: TurnDraft, active: ActiveTurn): Promise<void> {
  if (active.status !== 'calling') return
  await applyPatches(draft, active)
  await takeFromChildren(draft, active)
  const { parent } = draft.head
  const next =
    parent && !parent.ended ? 'Go on with your task, and end with your whole answer to it.' : 'Tell the user.'
  const results: ToolResultPart[] = []
  for (const call of active.calls) {
    const { callId: toolCallId, toolName } = call
    const output = await reportOf(draft, call)
    const execution = openExecution(draft.head, call.executionId)
    if (execution?.run) noteReported(draft.head, execution)
    if (toolCallId !== undefined) {
      results.push({ type: 'tool-result', toolCallId, toolName, output })
    } else if (execution) {
      const input = shorten(await draft.items.payloadText(execution.input), 1000)
      const items = output.type === 'content' ? output.value : undefined
      const files = items?.flatMap((item) => asFile(item) ?? []) ?? []
      const outcome = JSON.stringify(
        items?.filter((item) => !asFile(item)) ?? ('value' in output ? output.value : output),
      )
      const text = `Your earlier call of ${toolName} with ${input} is now ${execution.status}: ${outcome}\n${next}`
      const news = notice(text)
      const withFiles = { ...news, content: [textPart(news.content), ...files] }
      addTurnMessage(draft, active, files.length > 0 ? packMessage(withFiles) : news)
    }
  }
  if (results.length > 0) addTurnMessage(draft, active, packMessage({ role: 'tool', content: results }))
  move(active, { status: 'thinking' })
}
