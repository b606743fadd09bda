import type { ModelMessage } from 'ai'
import { plainest } from '../../agent/model/fit-prompt'
import { partsOf, textOf } from '../../agent/model/parts'
import type { ModelAnswer } from '../../agent/model/ports'
import { TurnkeepError } from '../../errors'
import { recordIntents, type Intent } from '../../protocol/calls/intents'
import { activeTurn, type TurnDraft } from '../../protocol/draft'
import { holdForBudget } from '../../protocol/hold'
import { effectsOfTurn, failTurn } from '../../protocol/turns/failure'
import { addTextEvents, finishTurn, textsOf } from '../../protocol/turns/finish'
import { addPersonalMessage, addTurnMessage, notice, shorten, turnMessages } from '../../protocol/turns/prompt'
import { endStoppedTurn, unlessStopped } from '../../protocol/turns/stopped-turn'
import type { InputBody, Reply, StoredMessage } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { readLog } from '../../record/logs/segment-log'
import { packMessage } from '../../record/state/codec'
import { addUsage } from '../../record/usage'
import type { Message, StepEnding } from '../../record/views'
import { liftHold } from '../../record/work'
import { leavesForTypesAbove } from '../children/types-above'
import { underBudget, type Refusal } from '../controls/budget'
import { checkWords, withWords } from '../hooks/before-reply'
import { setupOf } from '../hooks/before-turn'
import { joined, withText } from '../replies'
import type { Run } from '../run'
import { sourcesOf } from '../sources'
import { STOPPED, untilStopped } from '../stopping'
import { planCalls } from '../tools/plan-call'
import { unpack } from './conversation'
import { assertMayAsk } from './model-retry'
import { askTurn } from './turn-answer'

/** Follows the model's words, for the user. */
const REMARKS: Record<StepEnding, string> = {
  cutOff: '(This answer was cut off: it reached its length limit.)',
  empty: '(The language model gave no further answer.)',
}
const CUT_OFF_CALL = 'It did not run: your answer reached its length limit. Make fewer calls, or shorter ones.'

/** A message that is only text is stored as that text, which is shorter. */
function plain(message: ModelMessage): Message {
  const { role, providerOptions } = message
  const isText = partsOf(message).every((part) => part.type === 'text' && !part.providerOptions)
  return isText ? { role, content: textOf(message), providerOptions } : message
}

function endingOf({ message, cutOff }: ModelAnswer): StepEnding | undefined {
  if (!message) return 'empty'
  return cutOff ? 'cutOff' : undefined
}

/** Arguments that were cut off may still parse, as `{}` does, so no call of such an answer runs. */
async function intentsOf(run: Run, { calls, cutOff }: ModelAnswer): Promise<Intent[]> {
  if (cutOff) return calls.map(({ callId, toolName }) => ({ callId, toolName, refusal: CUT_OFF_CALL }))
  return planCalls(run, calls)
}

/** What the model learns of replies that were sent in its name. */
function shownAs(replies: Reply[]): StoredMessage[] {
  const cards = replies.flatMap((reply) => (reply.kind === 'activity' ? [reply.activity] : []))
  return cards.length > 0 ? [notice(`The user was shown: ${shorten(JSON.stringify(cards), 4000)}`)] : []
}

/** The message may be the very thing that the hook keeps from the model, so it stays out of the history. */
async function finishWithoutModel(draft: TurnDraft, replies: Reply[]): Promise<void> {
  const texts = textsOf(replies)
  addTextEvents(draft, texts)
  const said = texts.map((content) => ({ role: 'assistant', content }) as const)
  const added = [notice('A message was answered without you, and is left out here.'), ...said]
  const messages = [...(await readLog(draft.items, activeTurn(draft).messages)), ...added.map((data) => ({ data }))]
  await finishTurn(draft, { replies, messages })
}

const answerAtOnce = (run: Run, replies: Reply[]): Promise<void> =>
  run.proceed(unlessStopped((draft) => finishWithoutModel(draft, replies)))

/** A call that was approved together with the question has run all the same, and the user must hear of it. */
async function refuse(draft: TurnDraft, { text }: Refusal): Promise<void> {
  await finishWithoutModel(draft, [{ kind: 'text', text: joined([text, await effectsOfTurn(draft)]) }])
}

/** Asks the model once, and commits either the end of the turn or the intents of the tools that it calls. */
export function modelStep(run: Run, body: InputBody): Promise<void> {
  return underBudget(run, body, (refusal) => step(run, body, refusal))
}

async function step(run: Run, body: InputBody, overBudget: Refusal | undefined): Promise<void> {
  const { agent, contextTokens } = run.services
  const { maxSteps = 25 } = agent
  const { modelSteps, messages, input, cards, personal } = activeTurn(run.thread)
  if (modelSteps >= maxSteps) {
    throw new TurnkeepError('step_limit', `The turn reached its limit of ${maxSteps} model steps. Raise "maxSteps".`)
  }
  // Nobody can send a reminder or a schedule's prompt again, so it waits.
  if (overBudget && input.kind === 'prompt') return run.proceed(unlessStopped(holdForBudget))
  if (overBudget && !overBudget.mayReport) return run.proceed(unlessStopped((draft) => refuse(draft, overBudget)))
  assertMayAsk(run)
  if (await leavesForTypesAbove(run)) return
  const setup = await setupOf(run)
  if (setup.replies) return answerAtOnce(run, setup.replies)
  const earlier = (await readLog(run.thread.items, messages)).map(unpack)
  const saidBefore = joined(earlier.filter(({ role }) => role === 'assistant').map(textOf))

  const answer = await askTurn(run, body, setup, (text) => run.live.update(joined([saidBefore, text])))
  const { message, output, calls, usage, durationMs, uncountedTokens } = answer
  const ending = endingOf(answer)
  // The tokens were spent even if the answer is withheld, or a stop got in first.
  const recordStep = (draft: TurnDraft): void => {
    const active = activeTurn(draft)
    active.modelSteps++
    active.stalls = 0
    liftHold(draft.head, 'model', 'budget')
    addUsage(active.usage, usage)
    addEvent(draft, active.turn, {
      type: 'step',
      durationMs,
      usage,
      ...(ending && { ending }),
      ...(answer.fallback && { model: answer.modelId }),
    })
    if (uncountedTokens !== undefined) {
      // A small difference changes no decision, and is not worth its bytes.
      draft.head.history.uncountedTokens = Math.abs(uncountedTokens) > contextTokens / 50 ? uncountedTokens : undefined
    }
  }

  const final = calls.length === 0
  // Each new request for approval would buy another turn past the budget.
  if (overBudget && !final) {
    return run.proceed((draft) => {
      recordStep(draft)
      return unlessStopped(() => refuse(draft, overBudget))(draft)
    })
  }
  const said = await checkWords(run, { text: answer.text, output, final }).catch(async (error: unknown) => {
    await run.save(recordStep)
    throw error
  })
  const text = joined(said.map((reply) => (reply.kind === 'text' ? reply.text : '')))
  const isChanged =
    agent.beforeReply !== undefined ||
    ((agent.output ?? body.output) !== undefined && text !== (message && textOf(message)))
  const kept = message && (isChanged ? withWords(message, text) : message)
  const packed = kept ? [packMessage(plain(kept))] : []
  // Reasoning may quote a personal result. The turn's next step needs it, and the history must not have it.
  const bare = kept && personal && plainest([kept])?.map((one) => packMessage(plain(one)))
  const sources = await sourcesOf(run)

  if (!final) {
    const intents = await untilStopped(run, intentsOf(run, answer))
    return run.proceed((draft) => {
      recordStep(draft)
      const active = activeTurn(draft)
      if (intents === STOPPED || active.input.stop) return
      for (const data of packed) {
        if (bare?.[0]) addPersonalMessage(draft, active, bare[0], data)
        else addTurnMessage(draft, active, data)
      }
      for (const reply of said) if (reply.kind !== 'text') active.cards.push({ reply: draft.items.keep(reply) })
      sources.keep(draft)
      addTextEvents(draft, [text])
      recordIntents(draft, intents)
    })
  }

  // Nobody waits for the answer to a reminder's prompt, so there the model may choose silence.
  const remark = ending && !(ending === 'empty' && input.kind === 'prompt') ? REMARKS[ending] : ''
  const lastWords = withText(said, 'after', remark)
  const replies = withText(lastWords, 'before', saidBefore).map((reply): Reply => {
    if (reply.kind !== 'text' || reply.text === remark) return reply
    const citations = sources.citedIn(reply.text)
    return { ...reply, ai: true, ...(citations.length > 0 && { citations }) }
  })
  return run.proceed(async (draft) => {
    recordStep(draft)
    const active = activeTurn(draft)
    if (active.input.stop) return endStoppedTurn(draft)
    if (remark === REMARKS.empty && saidBefore === '' && cards.length === 0) {
      const why = answer.cutOff ? 'used up its output tokens before it said anything' : 'ended its answer with no text'
      return failTurn(draft, { code: 'model_empty', detail: `The model ${why}.` })
    }
    for (const data of [...(bare ?? packed), ...shownAs(said)]) addTurnMessage(draft, active, data)
    addTextEvents(draft, textsOf(lastWords))
    await finishTurn(draft, { replies, messages: await turnMessages(draft, active) })
  })
}
