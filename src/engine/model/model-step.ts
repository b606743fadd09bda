import type { ModelMessage } from 'ai'
import { ModelError, type ModelAnswer } from '../../agent/model/ports'
import { TurnkeepError } from '../../errors'
import { activeTurn, type TurnDraft } from '../../protocol/draft'
import { addTextEvents, finishTurn } from '../../protocol/finish'
import { recordIntents } from '../../protocol/intents'
import { addTurnMessage, turnMessages } from '../../protocol/prompt'
import { packMessage, unpackMessage } from '../../record/codec'
import type { InputBody, Reply } from '../../record/head'
import { addEvent } from '../../record/journal'
import { readLog } from '../../record/segment-log'
import type { Thread } from '../../record/thread'
import type { Message } from '../../record/views'
import type { Run } from '../run'
import { planCall } from '../tools/plan-call'
import { addUsage, compact, tokensIn } from './compaction'
import { askModel } from './model-retry'

const NO_TOOLS = {}
/** Shares of the window: history is summarised above the first, down to the second. */
const COMPACT_ABOVE = 0.8
const KEEP = 0.25

/** The history and the running turn, as the model gets them. */
export async function conversationOf(thread: Thread): Promise<{ history: ModelMessage[]; turn: ModelMessage[] }> {
  const [history, turn] = await Promise.all([
    readLog(thread.items, thread.head.history.log),
    turnMessages(thread, activeTurn(thread)),
  ])
  const unpack = ({ data }: (typeof turn)[number]): ModelMessage => unpackMessage(data) as ModelMessage
  return { history: history.map(unpack), turn: turn.map(unpack) }
}

function textOf({ content }: ModelMessage): string {
  return typeof content === 'string' ? content : content.map((part) => (part.type === 'text' ? part.text : '')).join('')
}

const joined = (texts: string[]): string => texts.filter((text) => text.trim() !== '').join('\n\n')

async function answerOf(run: Run, body: InputBody, saidBefore: string): Promise<ModelAnswer> {
  const { agent, contextTokens } = run.services
  const instructions = joined([agent.instructions ?? '', body.instructions ?? '']) || undefined
  let { history, turn } = await conversationOf(run.thread)
  const historyTokens = tokensIn(history)
  const nearlyFull = historyTokens + tokensIn([instructions, turn]) > contextTokens * COMPACT_ABOVE
  // If the turn itself is what fills the window, summarising again would gain nothing.
  let shorter = nearlyFull && historyTokens > contextTokens * 2 * KEEP && (await compact(run, KEEP))

  for (const share of [KEEP, 0, undefined]) {
    if (shorter) ({ history, turn } = await conversationOf(run.thread))
    const question = { instructions, messages: [...history, ...turn], tools: agent.tools ?? NO_TOOLS }
    try {
      return await askModel(run, question, (text) => run.live.update(joined([saidBefore, text])))
    } catch (error) {
      const overflow = error instanceof ModelError && error.kind === 'overflow'
      // The history is not given up for an input that is too long by itself.
      const helps = share !== undefined && (share > 0 ? tokensIn(history) * 2 : tokensIn(history)) > tokensIn(turn)
      if (!overflow || !helps || !(shorter = await compact(run, share))) throw error
    }
  }
  throw new ModelError('overflow', 'The prompt does not fit the model.')
}

/** A message that is only text is stored as that text, which is shorter. */
function plain(message: ModelMessage): Message {
  const { role, content, providerOptions } = message
  const isText = typeof content === 'string' || content.every((part) => part.type === 'text' && !part.providerOptions)
  return isText ? { role, content: textOf(message), providerOptions } : message
}

/** Asks the model once, and commits either the end of the turn or the intents of the tools that it calls. */
export async function modelStep(run: Run, body: InputBody): Promise<void> {
  const { agent, clock } = run.services
  const { maxSteps = 25 } = agent
  const { modelSteps, messages } = activeTurn(run.thread)
  if (modelSteps >= maxSteps) {
    throw new TurnkeepError('step_limit', `The turn reached its limit of ${maxSteps} model steps. Raise "maxSteps".`)
  }
  const earlier = (await readLog(run.thread.items, messages)).map(({ data }) => unpackMessage(data) as ModelMessage)
  const saidBefore = joined(earlier.filter(({ role }) => role === 'assistant').map(textOf))

  const startedAt = clock.now()
  const { message, text, calls, usage } = await answerOf(run, body, saidBefore)
  const durationMs = clock.now() - startedAt
  const packed = message && packMessage(plain(message))
  const recordStep = (draft: TurnDraft): void => {
    const active = activeTurn(draft)
    active.modelSteps++
    active.stalls = 0
    addUsage(active.usage, usage)
    addEvent(draft, active.turn, { type: 'step', durationMs, usage })
    addTextEvents(draft, [text])
    if (packed) addTurnMessage(draft, active, packed)
  }

  if (calls.length > 0) {
    const intents = await Promise.all(calls.map((call) => planCall(run, call)))
    return run.proceed((draft) => {
      recordStep(draft)
      recordIntents(draft, intents)
    })
  }
  const reply = joined([saidBefore, text])
  const stream = await run.live.close()
  const replies: Reply[] = reply === '' ? [] : [{ kind: 'text', text: reply, stream }]
  return run.proceed(async (draft) => {
    recordStep(draft)
    await finishTurn(draft, { replies, messages: await turnMessages(draft, activeTurn(draft)) })
  })
}
