// What the model is told of the calls that it made.
import type { ToolResultPart } from 'ai'
import { asFile, textPart, type ResultItem } from '../../agent/model/parts'
import { NOT_KEPT, openCall } from '../../record/calls'
import { operationIdOf } from '../../record/executions'
import type { ActiveTurn, Call, CallToReport, StoredMessage } from '../../record/head'
import { packMessage } from '../../record/state/codec'
import { takeFromChildren } from '../children/child-turns'
import type { TurnDraft } from '../draft'
import { move } from '../moves'
import { addPersonalMessage, addTurnMessage, notice, shorten } from '../turns/prompt'
import { applyPatches } from '../turns/turn-state'
import { noteReported } from './doubts'

type Output = ToolResultPart['output']

const json = (value: unknown): Output => ({ type: 'json', value: value as never })

/** Clients quote their request in an error, and the model may repeat it to the user. */
function withoutCredentials(error: string): string {
  return error
    .replace(/(?<=:\/\/)[^\s/@:]*:[^\s/@]+(?=@)/g, '[hidden]')
    .replace(/([?&;][\w-]{0,30}(?:key|token|secret|password|pwd|sig|signature|code)=)[^\s&;"')]+/gi, '$1[hidden]')
    .replace(/\b(Bearer )[\w.~+/=-]{16,}/g, '$1[hidden]')
}

async function resultOutput({ items }: TurnDraft, execution: Call<'completed'>): Promise<Output> {
  if (execution.modelOutput) return (await items.load(execution.modelOutput)) as Output
  if (!execution.result) return json({ status: 'completed', note: execution.error })
  const output = await items.load(execution.result)
  if (execution.error) return json({ result: output, note: execution.error })
  return typeof output === 'string' ? { type: 'text', value: output } : json(output)
}

async function outputOf(draft: TurnDraft, execution: Call): Promise<Output> {
  const later = 'You will be told the outcome in a later message. Do not call the tool again for this.'
  switch (execution.status) {
    case 'completed':
      return resultOutput(draft, execution)
    case 'awaitingApproval':
      return json({ status: 'pending', waitingFor: 'approval', note: `It has not run: approval was asked. ${later}` })
    case 'waiting':
      if (execution.waiting.on === 'signIn') {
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
        reason: execution.error && withoutCredentials(execution.error),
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
      return {
        type: 'error-text',
        value: execution.status === 'failed' ? withoutCredentials(execution.error) : 'The tool failed.',
      }
  }
}

async function reportOf(draft: TurnDraft, execution: Call): Promise<Output> {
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

/** `executionOf` gives each call as the model is to see it. */
async function reportsOf(
  draft: TurnDraft,
  calls: CallToReport[],
  executionOf: (call: CallToReport) => Call | undefined,
): Promise<StoredMessage[]> {
  const { parent } = draft.head
  const next =
    parent && !parent.ended ? 'Go on with your task, and end with your whole answer to it.' : 'Tell the user.'
  const messages: StoredMessage[] = []
  const results: ToolResultPart[] = []
  for (const call of calls) {
    const { callId: toolCallId, toolName, refusal = 'The tool did not run.' } = call
    const execution = executionOf(call)
    const output: Output = execution ? await reportOf(draft, execution) : { type: 'error-text', value: refusal }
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
      messages.push(files.length > 0 ? packMessage(withFiles) : news)
    }
  }
  return results.length > 0 ? [...messages, packMessage({ role: 'tool', content: results })] : messages
}

/** Turns the open calls into messages, once none of them has still to run. */
export async function reportCalls(draft: TurnDraft, active: ActiveTurn): Promise<void> {
  if (active.status !== 'calling') return
  await applyPatches(draft, active)
  await takeFromChildren(draft, active)
  const { head } = draft
  const { calls } = active
  const asItIs = ({ executionId }: CallToReport): Call | undefined => openCall(head, executionId)
  const asKept = (call: CallToReport): Call | undefined => {
    const execution = asItIs(call)
    return execution?.personal ? { ...execution, ...NOT_KEPT } : execution
  }
  const executions = calls.flatMap((call) => asItIs(call) ?? [])
  const isPersonal = executions.some(({ personal }) => personal)
  const whole = isPersonal ? await reportsOf(draft, calls, asItIs) : []
  for (const [index, kept] of (await reportsOf(draft, calls, asKept)).entries()) {
    if (whole[index]) addPersonalMessage(draft, active, kept, whole[index])
    else addTurnMessage(draft, active, kept)
  }
  if (isPersonal && head.parent) head.parent.personal = true
  for (const execution of executions) noteReported(head, execution)
  move(active, 'report')
}
