// One step of the model: it gets an answer, and commits either the end of the turn or the calls that the model makes.
import type { ModelMessage } from 'ai'
import { textsOf } from '../../agent/activities'
import { answerIn } from '../../agent/model/answer-text'
import { plainest } from '../../agent/model/fit-prompt'
import { isProvidersOwn, partsOf, textOf } from '../../agent/model/parts'
import type { ModelAnswer } from '../../agent/model/ports'
import { hasReadableReasoning, withWords } from '../../agent/model/sealed'
import { TurnkeepError } from '../../errors'
import { recordCalls, type Intent } from '../../protocol/calls/gate'
import { activeTurn } from '../../protocol/draft'
import { holdForBudget } from '../../protocol/holds/outages'
import { recordStep, type ModelStep } from '../../protocol/turns/model-steps'
import type { InputBody, Reply, StoredMessage } from '../../record/head'
import { readLog } from '../../record/logs/segment-log'
import { packMessage } from '../../record/state/codec'
import { servesTask } from '../../record/tasks'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { leavesForTypesAbove } from '../children/types-above'
import type { OverBudget } from '../controls/budget'
import { checkWords } from '../hooks/before-reply'
import { keepOrigins } from '../hooks/before-tool'
import { setupOf } from '../hooks/before-turn'
import { joined, withText } from '../replies/given-replies'
import { sourcesOf } from '../replies/sources'
import type { Run } from '../run/run'
import { STOPPED, untilStopped } from '../run/stopping'
import { planCalls } from '../tools/plan-call'
import { unpack } from './conversation'
import { assertMayAsk } from './model-health'
import { provenanceOf } from './provenance'
import { askTurn } from './question'

/** A message that is only text is stored as that text, which is shorter. */
function stored(message: ModelMessage): StoredMessage {
  const { role, providerOptions } = message
  const isText = partsOf(message).every((part) => part.type === 'text' && !part.providerOptions)
  return packMessage(isText ? { role, content: textOf(message), providerOptions } : message)
}

/** Arguments that were cut off may still parse, as `{}` does, so no call of such an answer runs. */
async function intentsOf(run: Run, { calls, cutOff }: ModelAnswer): Promise<Intent[]> {
  if (cutOff)
    return calls.map(({ callId, toolName, input: sent }) => ({
      callId,
      toolName,
      sent,
      refusal: forModel.CUT_OFF_CALL,
    }))
  return planCalls(run, calls)
}

export async function modelStep(run: Run, body: InputBody, overBudget: OverBudget | undefined): Promise<void> {
  const { agent } = run.services
  const { maxSteps = 25 } = agent
  const { modelSteps, messages, input, cards, personal } = activeTurn(run.thread)
  if (modelSteps >= maxSteps) {
    throw new TurnkeepError('step_limit', `The turn reached its limit of ${maxSteps} model steps. Raise "maxSteps".`)
  }
  // Nobody can send a reminder, a schedule's prompt or a task again, so it waits for the budget.
  if (overBudget && (input.kind === 'prompt' || servesTask(run.thread.head))) return run.proceed(holdForBudget)
  if (overBudget && !overBudget.mayReport) return run.endTurn({ kind: 'overBudget', ...overBudget })
  assertMayAsk(run)
  if (await leavesForTypesAbove(run)) return
  const { replies: instead, ...setup } = await setupOf(run)
  if (instead) return run.endTurn({ kind: 'intercepted', replies: instead })
  const earlier = (await readLog(run.thread.items, messages)).map(unpack)
  const saidBefore = joined(earlier.filter(({ role }) => role === 'assistant').map(answerIn))

  const sources = await sourcesOf(run)

  const answer = await askTurn(run, body, setup, (text) =>
    run.live.update(sources.soFar(joined([saidBefore, text])), sources.soFar(text)),
  )
  // The provider's own tools have run within this answer, and may have caused its calls.
  const ranByProvider = answer.message ? partsOf(answer.message).filter(isProvidersOwn) : []
  await keepOrigins(
    run,
    ranByProvider.map(({ toolName }) => ({ kind: 'tool', name: toolName })),
  )
  const { message, output, durationMs, usage, uncountedTokens, cutOff } = answer
  const ending = !message ? 'empty' : cutOff ? 'cutOff' : undefined
  const step: ModelStep = { durationMs, usage, uncountedTokens, ...(ending && { ending }) }
  if (answer.fallback) step.model = answer.modelId
  step.provenance = await provenanceOf(run, answer.modelId, joined([setup.instructions, body.instructions]))
  const final = answer.calls.length === 0
  // Each new request for approval would buy another turn past the budget.
  if (overBudget && !final) return run.endTurn({ kind: 'overBudget', ...overBudget, step })

  const said = await checkWords(run, { text: answer.text, output, final }).catch(async (error: unknown) => {
    // The tokens were spent, although the answer is withheld.
    await run.save((draft) => recordStep(draft, step))
    throw error
  })
  const text = joined(said.map((reply) => (reply.kind === 'text' ? reply.text : '')))
  const isChanged =
    agent.beforeReply !== undefined ||
    ((agent.output ?? body.output) !== undefined && text !== (message && answerIn(message)))
  const kept = message && (isChanged ? withWords(message, text) : message)
  const whole = kept ? [stored(kept)] : []
  // Reasoning may quote a personal result, or what `beforeReply` has taken out. The turn's next step needs it, and the
  // history must not have it.
  const isCensored = agent.beforeReply !== undefined && text.trim() !== answer.text.trim()
  const bare =
    kept && (personal || (isCensored && hasReadableReasoning(kept))) ? plainest([kept])?.map(stored) : undefined

  if (!final) {
    const intents = await untilStopped(run, intentsOf(run, answer))
    if (intents === STOPPED) return run.proceed((draft) => recordStep(draft, step))
    const shown = { text, cards: said.filter(({ kind }) => kind !== 'text'), sources: sources.list }
    return run.proceedAhead((draft) =>
      recordCalls(draft, step, { intents, message: whole[0], forHistory: bare?.[0], ...shown }),
    )
  }

  // Nobody waits for the answer to a reminder's prompt, so there the model may choose silence.
  const remark = ending && !(ending === 'empty' && input.kind === 'prompt') ? forPeople.REMARKS[ending] : ''
  if (remark && ending === 'empty' && saidBefore === '' && cards.length === 0) {
    const detail = `The model ${cutOff ? 'used up its output tokens before it said anything' : 'ended its answer with no text'}.`
    return run.endTurn({ kind: 'failed', code: 'model_empty', detail, step })
  }
  const isJson = (agent.output ?? body.output) !== undefined
  const lastWords = withText(said, 'after', remark).map((reply) =>
    reply.kind === 'text' && !isJson ? { ...reply, text: sources.withTrueCitations(reply.text) } : reply,
  )
  const replies = withText(lastWords, 'before', sources.withTrueCitations(saidBefore)).map((reply): Reply => {
    if (reply.kind !== 'text' || reply.text === remark) return reply
    const citations = sources.citedIn(reply.text)
    return { ...reply, ai: true, ...(citations.length > 0 && { citations }) }
  })
  // The model learns of the cards that `beforeReply` has sent in its name.
  const sent = said.flatMap((reply) => (reply.kind === 'activity' ? [reply.activity] : []))
  const added = [...(bare ?? whole), ...(sent.length > 0 ? [forModel.wasShown(sent)] : [])]
  return run.endTurn({ kind: 'answered', replies, texts: textsOf(lastWords), messages: added, step })
}
