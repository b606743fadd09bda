import type { ModelMessage } from 'ai'
import { partsOf, textOf } from '../../agent/model/parts'
import type { ModelAnswer } from '../../agent/model/ports'
import { TurnkeepError } from '../../errors'
import { activeTurn, type TurnDraft } from '../../protocol/draft'
import { failTurn } from '../../protocol/failure'
import { addTextEvents, finishTurn } from '../../protocol/finish'
import { recordIntents, type Intent } from '../../protocol/intents'
import { addTurnMessage, turnMessages } from '../../protocol/prompt'
import { endStoppedTurn } from '../../protocol/stopped-turn'
import { packMessage } from '../../record/codec'
import type { InputBody, Reply } from '../../record/head'
import { addEvent } from '../../record/journal'
import { readLog } from '../../record/segment-log'
import type { Message, StepEnding } from '../../record/views'
import type { Run } from '../run'
import { orStop, STOPPED, untilStopped } from '../stopping'
import { planCall } from '../tools/plan-call'
import { toolsOf } from '../tools/turn-tools'
import { unpack } from './conversation'
import { addUsage } from './usage'
import { answerTurn } from './whole-prompt'

/** Follows the model's words, for the user. */
const REMARKS: Record<StepEnding, string> = {
  cutOff: '(This answer was cut off: it reached its length limit.)',
  empty: '(The language model gave no further answer.)',
}
const CUT_OFF_CALL = 'It did not run: your answer reached its length limit. Make fewer calls, or shorter ones.'

const joined = (texts: string[]): string => texts.filter((text) => text.trim() !== '').join('\n\n')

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
  return Promise.all(calls.map((call) => planCall(run, call)))
}

/** Asks the model once, and commits either the end of the turn or the intents of the tools that it calls. */
export async function modelStep(run: Run, body: InputBody): Promise<void> {
  const { agent, contextTokens } = run.services
  const { maxSteps = 25, settings } = agent
  const { modelSteps, messages, input, cards } = activeTurn(run.thread)
  if (modelSteps >= maxSteps) {
    throw new TurnkeepError('step_limit', `The turn reached its limit of ${maxSteps} model steps. Raise "maxSteps".`)
  }
  const earlier = (await readLog(run.thread.items, messages)).map(unpack)
  const saidBefore = joined(earlier.filter(({ role }) => role === 'assistant').map(textOf))

  const instructions = joined([agent.instructions ?? '', body.instructions ?? '']) || undefined
  const show = (text: string): void => run.live.update(joined([saidBefore, text]))
  const { offered: tools } = await orStop(run, toolsOf(run))
  const answer = await answerTurn(run, { instructions, settings, tools }, show)
  const { message, text, calls, usage, durationMs, uncountedTokens } = answer
  const ending = endingOf(answer)
  const packed = message && packMessage(plain(message))
  const recordStep = (draft: TurnDraft): void => {
    const active = activeTurn(draft)
    active.modelSteps++
    active.stalls = 0
    addUsage(active.usage, usage)
    addEvent(draft, active.turn, { type: 'step', durationMs, usage, ...(ending && { ending }) })
    if (uncountedTokens !== undefined) {
      // A small difference changes no decision, and is not worth its bytes.
      draft.head.history.uncountedTokens = Math.abs(uncountedTokens) > contextTokens / 50 ? uncountedTokens : undefined
    }
    if (packed && !active.input.stop) addTurnMessage(draft, active, packed)
  }

  if (calls.length > 0) {
    const intents = await untilStopped(run, intentsOf(run, answer))
    return run.proceed((draft) => {
      // The tokens were spent even if a stop got in first.
      recordStep(draft)
      if (intents === STOPPED || activeTurn(draft).input.stop) return
      addTextEvents(draft, [text])
      recordIntents(draft, intents)
    })
  }

  const stream = await run.live.close()
  // Nobody waits for the answer to a reminder's prompt, so there the model may choose silence.
  const remark = ending && !(ending === 'empty' && input.kind === 'prompt') ? REMARKS[ending] : ''
  const lastWords = joined([text, remark])
  const reply = joined([saidBefore, lastWords])
  return run.proceed(async (draft) => {
    recordStep(draft)
    if (activeTurn(draft).input.stop) return endStoppedTurn(draft, stream)
    if (reply === REMARKS.empty && cards.length === 0) {
      const why = answer.cutOff ? 'used up its output tokens before it said anything' : 'ended its answer with no text'

      return failTurn(draft, { code: 'model_empty', detail: `The model ${why}.` }, stream)
    }
    addTextEvents(draft, [lastWords])
    const replies: Reply[] = reply === '' ? [] : [{ kind: 'text', text: reply, stream }]
    await finishTurn(draft, { replies, messages: await turnMessages(draft, activeTurn(draft)) })
  })
}
