// What the model is told of the calls that it made.
import type { ToolResultPart } from 'ai'
import { asFile, textOfOutput, textPart, withOnlyText, type ResultItem } from '../../agent/model/parts'
import { NOT_KEPT, openCall } from '../../record/calls'
import { operationIdOf } from '../../record/executions'
import type { ActiveTurn, Call, CallToReport, StoredMessage } from '../../record/head'
import { packMessage } from '../../record/state/codec'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { shorten } from '../../words/shorten'
import { takeFromChildren } from '../children/child-turns'
import type { TurnDraft } from '../draft'
import { move } from '../moves'
import { addCard } from '../turns/cards'
import { noteCallOrigins, showSavedFacts } from '../turns/origins'
import { addPersonalMessage, addTurnMessage } from '../turns/prompt'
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

async function resultOutput({ items }: TurnDraft, call: Call<'completed'>): Promise<Output> {
  if (call.modelOutput) return (await items.load(call.modelOutput)) as Output
  if (!call.result) return json({ status: 'completed', note: call.error })
  const output = await items.load(call.result)
  if (call.error) return json({ result: output, note: call.error })
  return typeof output === 'string' ? { type: 'text', value: output } : json(output)
}

async function outputOf(draft: TurnDraft, call: Call): Promise<Output> {
  const notes = forModel.CALL_NOTES
  switch (call.status) {
    case 'completed':
      return resultOutput(draft, call)
    // To the model, "pending" means that a call waits for something. The stored status means that it is ready to run.
    case 'awaitingApproval':
      return json({ status: 'pending', waitingFor: 'approval', note: notes.approval })
    case 'waiting':
      if (call.waiting.on === 'signIn') return json({ status: 'pending', waitingFor: 'signIn', note: notes.signIn })
      return json({
        ...{ status: 'pending', waitingFor: 'operation', operationId: operationIdOf(draft.id, call) },
        detail: call.result && (await draft.items.load(call.result)),
        note: notes.operation,
      })
    case 'unknown':
      return json({ status: 'unknown', reason: call.error && withoutCredentials(call.error), note: notes.unknown })
    // An operator has asked for it to run again, too late for a turn that is ending.
    case 'pending':
      return json({ status: 'unknown', note: notes.toRunAgain })
    case 'denied': {
      const { decision, reason } = call.approval ?? {}
      return json({ status: 'denied', note: decision === 'expired' ? notes.expired : notes.denied, reason })
    }
    default:
      return {
        type: 'error-text',
        value: call.status === 'failed' ? withoutCredentials(call.error) : forModel.CALL_FAILED,
      }
  }
}

async function reportOf(draft: TurnDraft, call: Call): Promise<Output> {
  const output = await outputOf(draft, call)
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
  const text = textOfOutput(output)
  return text.length <= limit ? output : withOnlyText(output, shorten(text, limit))
}

/** `callOf` gives each call as the model is to see it. */
async function reportsOf(
  draft: TurnDraft,
  calls: CallToReport[],
  callOf: (asked: CallToReport) => Call | undefined,
): Promise<StoredMessage[]> {
  const { parent } = draft.head

  const messages: StoredMessage[] = []
  const results: ToolResultPart[] = []
  for (const asked of calls) {
    const { callId: toolCallId, toolName, refusal = forModel.CALL_NOT_RUN } = asked
    const call = callOf(asked)
    const output: Output = call ? await reportOf(draft, call) : { type: 'error-text', value: refusal }
    if (toolCallId !== undefined) {
      results.push({ type: 'tool-result', toolCallId, toolName, output })
    } else if (call) {
      // An earlier turn's call has had its tool result, so its outcome comes as a message of news.
      const input = await draft.items.payloadText(call.input)
      const items = output.type === 'content' ? output.value : undefined
      const files = items?.flatMap((item) => asFile(item) ?? []) ?? []
      const outcome = JSON.stringify(
        items?.filter((item) => !asFile(item)) ?? ('value' in output ? output.value : output),
      )
      const news = forModel.callNews(call, input, outcome, parent !== undefined && !parent.ended)
      const withFiles = { ...news, content: [textPart(news.content), ...files] }
      messages.push(files.length > 0 ? packMessage(withFiles) : news)
    }
  }
  return results.length > 0 ? [...messages, packMessage({ role: 'tool', content: results })] : messages
}

/** Turnkeep tells the asker itself what an approver has changed or said, since a model may not pass it on. */
async function tellOfApprovers(draft: TurnDraft, active: ActiveTurn, call: Call): Promise<void> {
  const { items } = draft
  const tell = (text: string): void => addCard(draft, { kind: 'text', text, asks: true })
  for (const one of call.edits?.filter(({ told }) => !told) ?? []) {
    const edit = await items.load(one.edit)
    one.told = true
    addTurnMessage(draft, active, forModel.inputEdited(call.toolName, edit))
    tell(forPeople.inputEdited(call, edit))
  }
  const { reason, decidedBy } = call.approval ?? {}
  if (call.status === 'denied' && reason && decidedBy?.id !== call.requestedBy?.id) {
    tell(forPeople.deniedBecause(call, decidedBy, reason))
  }
}

/** Turns the open calls into messages, once no call is left to run. */
export async function reportCalls(draft: TurnDraft, active: ActiveTurn): Promise<void> {
  if (active.status !== 'calling') return
  await applyPatches(draft, active)
  await takeFromChildren(draft, active)
  const { head } = draft
  const { calls } = active
  const asItIs = ({ executionId }: CallToReport): Call | undefined => openCall(head, executionId)
  const asKept = (asked: CallToReport): Call | undefined => {
    const call = asItIs(asked)
    return call?.personal ? { ...call, ...NOT_KEPT } : call
  }
  const stored = calls.flatMap((asked) => asItIs(asked) ?? [])
  const isPersonal = stored.some(({ personal }) => personal)
  const whole = isPersonal ? await reportsOf(draft, calls, asItIs) : []
  for (const [index, kept] of (await reportsOf(draft, calls, asKept)).entries()) {
    if (whole[index]) addPersonalMessage(draft, active, kept, whole[index])
    else addTurnMessage(draft, active, kept)
  }
  if (isPersonal && head.parent) head.parent.personal = true
  for (const call of stored) {
    noteReported(head, call)
    for (const file of call.attached ?? []) addCard(draft, file)
    delete call.attached
  }
  for (const call of stored) await tellOfApprovers(draft, active, call)
  await showSavedFacts(draft, stored)
  await noteCallOrigins(draft, stored)
  move(active, 'report')
}
