// One step of the model: the question is put together and asked, and the answer either makes calls or ends the turn.
import type { ModelMessage } from 'ai'
import { textsOf } from '../../agent/activities'
import { answerIn } from '../../agent/model/answer-text'
import { isProvidersOwn, partsOf } from '../../agent/model/parts'
import type { Asking } from '../../agent/model/ports'
import { timeNote } from '../../agent/model/time-note'
import { TurnkeepError } from '../../errors'
import { recordCalls } from '../../protocol/calls/gate'
import { activeTurn } from '../../protocol/draft'
import { recordStep, type ModelStep } from '../../protocol/turns/model-steps'
import type { InputBody, Reply } from '../../record/head'
import { readLog } from '../../record/logs/segment-log'
import { unpackMessage } from '../../record/state/codec'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { leavesForTypesAbove } from '../children/types-above'
import type { Whose } from '../controls/budget'
import { keepOrigins } from '../hooks/before-tool'
import { setupOf, type Setup } from '../hooks/before-turn'
import { joined, withText } from '../replies/given-replies'
import { sourcesOf } from '../replies/sources'
import type { Run } from '../run/run'
import { orStop, STOPPED, untilStopped } from '../run/stopping'
import { timeZoneOf } from '../run/turn-context'
import { planCalls } from '../tools/gate'
import { toolsOf } from '../tools/turn-tools'
import { wordsOf, type Words } from './answer-words'
import { askPrompt, type OnText } from './ask-model'
import { assertMayAsk } from './model-health'
import { saysSomething, type Answer } from './outcome'
import { fittingAnswer } from './output'
import { contextOf, Prompt } from './prompt'
import { provenanceOf } from './provenance'
import { recover, summariseIfTooLong } from './recovery'

/** What the turn's earlier steps have for the user. It is sent with the last step's words. */
interface Earlier {
  text: string
  hasCards: boolean
}

/** With `overBudget`, the model may tell the user of a call's outcome, and may start nothing new. */
export async function modelStep(run: Run, body: InputBody, overBudget?: Whose): Promise<void> {
  const { maxSteps = 25 } = run.services.agent
  if (activeTurn(run.thread).modelSteps >= maxSteps) {
    throw new TurnkeepError('step_limit', `The turn reached its limit of ${maxSteps} model steps. Raise "maxSteps".`)
  }
  assertMayAsk(run)
  if (await leavesForTypesAbove(run)) return
  const setup = await setupOf(run)
  if (setup.replies) return run.endTurn({ kind: 'intercepted', replies: setup.replies })

  const earlier = await saidEarlier(run)
  const asking = await askingOf(run, body, setup)
  const before = await contextOf(run, body, setup)
  // Text that has yet to pass a check is not streamed.
  const onText = asking.output || run.services.agent.beforeReply ? undefined : await streamAfter(run, earlier)
  const ask = (after: ModelMessage[]): Promise<Answer> => answerTo(new Prompt(run, asking, { before, after }, onText))
  const answer = await (asking.output ? fittingAnswer(run, asking.output, ask) : ask([]))

  const step = await stepOf(run, answer, joined([setup.instructions, body.instructions]))
  const hasCalls = answer.calls.length > 0
  // Each new request for approval would buy another turn past the budget.
  if (overBudget && hasCalls) return run.endTurn({ kind: 'overBudget', whose: overBudget, step })
  const words = await wordsOf(run, answer, asking.output !== undefined).catch(async (error: unknown) => {
    // The tokens were spent, although the answer is withheld.
    await run.save((draft) => recordStep(draft, step))
    throw error
  })
  return hasCalls ? makeCalls(run, answer, step, words) : endWith(run, answer, step, words, earlier)
}

async function saidEarlier({ thread }: Run): Promise<Earlier> {
  const { messages, cards } = activeTurn(thread)
  const all = (await readLog(thread.items, messages)).map(({ data }) => unpackMessage(data) as ModelMessage)
  return { text: joined(all.filter(({ role }) => role === 'assistant').map(answerIn)), hasCards: cards.length > 0 }
}

/** All of the question but its messages, from the agent, `beforeTurn` and the caller. */
async function askingOf(run: Run, body: InputBody, setup: Setup): Promise<Asking> {
  const { agent } = run.services
  const { startedAt, input } = activeTurn(run.thread)
  const own = setup.settings ? { ...agent.settings, ...setup.settings } : agent.settings
  const limit = body.maxOutputTokens && Math.min(body.maxOutputTokens, own?.maxOutputTokens ?? Infinity)
  return {
    output:
      agent.output ?? (body.output && (await import('../../agent/model/caller-schema')).callerSchema(body.output)),
    time: timeNote(startedAt, timeZoneOf(run, input.user)),
    instructions: joined([agent.instructions, setup.instructions, body.instructions]) || undefined,
    settings: limit ? { ...own, maxOutputTokens: limit } : own,
    tools: (await orStop(run, toolsOf(run))).offered,
    model: setup.model,
  }
}

async function streamAfter(run: Run, earlier: Earlier): Promise<OnText> {
  const sources = await sourcesOf(run)
  return (text) => run.live.update(sources.soFar(joined([earlier.text, text])), sources.soFar(text))
}

/** Loads the history and the turn's own messages, shortens them if need be, and asks the model. */
async function answerTo(prompt: Prompt): Promise<Answer> {
  await prompt.read()
  await summariseIfTooLong(prompt)
  const outcome = await askPrompt(prompt)
  return saysSomething(outcome) ? outcome : recover(prompt, outcome)
}

/** What the journal records of the step. */
async function stepOf(run: Run, answer: Answer, addedInstructions: string): Promise<ModelStep> {
  const { message, durationMs, usage, uncountedTokens, cutOff, modelId } = answer
  // The provider's own tools have run within this answer, and may have caused its calls.
  const ranByProvider = message ? partsOf(message).filter(isProvidersOwn) : []
  await keepOrigins(
    run,
    ranByProvider.map(({ toolName }) => ({ kind: 'tool', name: toolName })),
  )
  const ending = !message ? 'empty' : cutOff ? 'cutOff' : undefined
  const step: ModelStep = { durationMs, usage, uncountedTokens, ...(ending && { ending }) }
  if (answer.fallback) step.model = modelId
  return { ...step, provenance: await provenanceOf(run, modelId, addedInstructions) }
}

async function makeCalls(run: Run, answer: Answer, step: ModelStep, words: Words): Promise<void> {
  const intents = await untilStopped(run, planCalls(run, answer))
  if (intents === STOPPED) return run.proceed((draft) => recordStep(draft, step))
  const cards = words.replies.filter(({ kind }) => kind !== 'text')
  const sources = (await sourcesOf(run)).list
  return run.proceedAhead((draft) => recordCalls(draft, step, { ...words, intents, cards, sources }))
}

async function endWith(run: Run, answer: Answer, step: ModelStep, words: Words, earlier: Earlier): Promise<void> {
  const { ending } = step
  // Nobody waits for the answer to a reminder's prompt, so there the model may choose silence.
  const maySayNothing = ending === 'empty' && activeTurn(run.thread).input.kind === 'prompt'
  const remark = ending && !maySayNothing ? forPeople.REMARKS[ending] : ''
  if (remark && ending === 'empty' && earlier.text === '' && !earlier.hasCards) {
    const detail = `The model ${answer.cutOff ? 'used up its output tokens before it said anything' : 'ended its answer with no text'}.`
    return run.endTurn({ kind: 'failed', code: 'model_empty', detail, step })
  }

  const sources = await sourcesOf(run)
  const lastWords = withText(words.replies, 'after', remark).map((reply) =>
    reply.kind === 'text' && !words.isJson ? { ...reply, text: sources.withTrueCitations(reply.text) } : reply,
  )
  const replies = withText(lastWords, 'before', sources.withTrueCitations(earlier.text)).map((reply): Reply => {
    if (reply.kind !== 'text' || reply.text === remark) return reply
    const citations = sources.citedIn(reply.text)
    return { ...reply, ai: true, ...(citations.length > 0 && { citations }) }
  })
  const messages = words.message ? [words.forHistory ?? words.message] : []
  // The model learns of the cards that `beforeReply` has sent in its name.
  const sent = words.replies.flatMap((reply) => (reply.kind === 'activity' ? [reply.activity] : []))
  if (sent.length > 0) messages.push(forModel.wasShown(sent))
  return run.endTurn({ kind: 'answered', replies, texts: textsOf(lastWords), messages, step })
}
