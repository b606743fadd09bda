// Puts a step's question together from the agent, `beforeTurn` and the conversation, and asks it. If the prompt is too
// long, the history is summarised first or afterwards, and the turn's own results are shortened.
import type { ModelMessage } from 'ai'
import { plainest } from '../../agent/model/fit-prompt'
import { ModelError } from '../../agent/model/ports'
import { MAX_MESSAGES, messagesIn, tokensIn, tokensInText } from '../../agent/model/prompt-size'
import { timeNote } from '../../agent/model/time-note'
import { activeTurn } from '../../protocol/draft'
import type { InputBody } from '../../record/head'
import * as forModel from '../../words/for-model'
import { keepOrigins } from '../hooks/before-tool'
import type { Setup } from '../hooks/before-turn'
import { factsMessage } from '../people/memory'
import { joined } from '../replies/given-replies'
import { sourcesOf } from '../replies/sources'
import type { Run } from '../run/run'
import { orStop } from '../run/stopping'
import { timeZoneOf } from '../run/turn-context'
import { toolsOf } from '../tools/turn-tools'
import { askModel, QUICKLY, setAside, type Asking, type Patience, type TimedAnswer } from './ask-model'
import { compact, type Compaction } from './compaction'
import { modelViewOf, type ModelView } from './conversation'
import { fittingAnswer } from './output'
import { answersLittle, filterStopsHistory, isFilteredPrompt, mayBeThePrompt, Search } from './shorter-prompt'
import { withShorterResults } from './shorter-results'

/** Shares of the window: history is summarised above the first, down to the second, in pieces of the third. */
const COMPACT_ABOVE = 0.8
const KEEP = 0.25
const PIECE = 0.6
/** A piece that the filter stops is lost, so there the pieces are this share of the history. */
const FILTERED_PIECE = 1 / 8
/** The share of the window that a prompt may fill before the turn's own results are shortened. The rest is the answer's. */
const SHORTEN_ABOVE = 0.9
/** After a refusal, the turn is tried at this share of its size. */
const AFTER_OVERFLOW = 0.6

/** The size of turn that a model took after it had refused a larger one, so that later steps need not find it again. */
const roomFound = new WeakMap<Run, { turn: number; tokens: number }>()

type TurnAnswer = TimedAnswer & { uncountedTokens?: number; output?: unknown }

async function contextOf(run: Run, { context, sources = [] }: Setup): Promise<ModelMessage[]> {
  const numbers = await sourcesOf(run)
  const listed = sources.map((source) => {
    const { title, url, text } = source
    return `[${numbers.add(source)}] ${title}${url ? ` (${url})` : ''}${text ? `\n${text}` : ''}`
  })
  const names = [...(context ? ['(context)'] : []), ...sources.map(({ title }) => title)]
  await keepOrigins(
    run,
    names.map((name) => ({ kind: 'source', name })),
  )
  const heading = listed.length > 0 ? forModel.SOURCES_HEADING : ''
  const text = joined([context, heading, ...listed])
  return text === '' ? [] : [forModel.context(text)]
}

/** `onText` gets the text so far, unless that has yet to pass a check. */
export async function askTurn(
  run: Run,
  body: InputBody,
  setup: Setup,
  onText: (text: string) => void,
): Promise<TurnAnswer> {
  const { agent } = run.services
  const output =
    agent.output ?? (body.output && (await import('../../agent/model/caller-schema')).callerSchema(body.output))
  const own = setup.settings ? { ...agent.settings, ...setup.settings } : agent.settings
  const limit = body.maxOutputTokens && Math.min(body.maxOutputTokens, own?.maxOutputTokens ?? Infinity)
  const { startedAt, input } = activeTurn(run.thread)
  const asking = {
    time: timeNote(startedAt, timeZoneOf(run, input.user)),
    instructions: joined([agent.instructions, setup.instructions, body.instructions]) || undefined,
    settings: limit ? { ...own, maxOutputTokens: limit } : own,
    tools: (await orStop(run, toolsOf(run))).offered,
    model: setup.model,
    output,
  }
  const before = [...(await factsMessage(run)), ...(await contextOf(run, setup))]
  if (body.userInstructions) before.push({ role: 'user', content: body.userInstructions })
  const show = output || agent.beforeReply ? () => undefined : onText
  const ask = (after: ModelMessage[]): Promise<TurnAnswer> => answerTurn(run, asking, show, { before, after })
  return output ? fittingAnswer(run, output, ask, { mayBeCutOff: !agent.output }) : ask([])
}

function isNearlyFull({ services, thread }: Run, { instructions }: Asking, { history, turn }: ModelView): boolean {
  // One message is the instructions, and one the note of the time.
  if (messagesIn(history) + messagesIn(turn) + 2 > MAX_MESSAGES) return true
  const historyTokens = tokensIn(history) + (thread.head.history.uncountedTokens ?? 0)
  const tokens = historyTokens + tokensInText(instructions) + tokensIn(turn)
  // If the turn itself is what fills the window, summarising again would gain nothing.
  const gains = history.length > 1 && historyTokens > services.contextTokens * 2 * KEEP
  return gains && tokens > services.contextTokens * (thread.head.history.summaryWithheld ? 1 : COMPACT_ABOVE)
}

/** How many tokens the window leaves for the turn's own messages. */
function roomForTurn(run: Run, { instructions }: Asking, { history }: ModelView): number {
  const { services, thread } = run
  const taken = tokensInText(instructions) + tokensIn(history) + (thread.head.history.uncountedTokens ?? 0)
  const found = roomFound.get(run)
  // A history that fills the window is summarised in its turn, and must not cost the turn what it has just read.
  const room = Math.max(services.contextTokens * SHORTEN_ABOVE - taken, services.contextTokens * KEEP)
  return found?.turn === activeTurn(thread).turn ? Math.min(room, found.tokens) : room
}

/** Gives by how much the model's count of a prompt exceeds our estimate, or undefined if it told us nothing. */
function uncountedIn({ instructions }: Asking, messages: ModelMessage[], answer: TimedAnswer): number | undefined {
  const { inputTokens } = answer.usage
  const estimate = (counted: ModelMessage[]): number => tokensInText(instructions) + tokensIn(counted)
  const estimated = estimate(messages)
  // Far too few means a server that does not count, or one that silently drops old messages.
  const isTooFew = inputTokens < estimated / 2 && inputTokens < estimate(plainest(messages) ?? messages) / 2
  return answer.ranProviderTools || isTooFew ? undefined : Math.round(inputTokens - estimated)
}

/** The answer to the running turn, or the `ModelError` that ends it. `before` and `after` frame it in this prompt only. */
async function answerTurn(
  run: Run,
  asking: Asking,
  onText: (text: string) => void,
  { before, after }: { before: ModelMessage[]; after: ModelMessage[] },
): Promise<TurnAnswer> {
  let wholeTurn: ModelMessage[] = []
  const read = async (): Promise<ModelView> => {
    const stored = await modelViewOf(run.thread, run)
    wholeTurn = [...before, ...stored.turn, ...after]
    return { ...stored, turn: withShorterResults(wholeTurn, roomForTurn(run, asking, stored)) }
  }
  let conversation = await read()
  const isModelUp = await answersLittle(run, asking, conversation)
  const askWhole = async (patience: Patience): Promise<TurnAnswer | ModelError> => {
    const messages = [...conversation.history, ...conversation.turn]
    const outcome = await askModel(run, { ...asking, messages }, patience, onText)
    if (outcome instanceof ModelError) return outcome
    return { ...outcome, uncountedTokens: uncountedIn(asking, messages, outcome) }
  }
  const shrink = async (plan: Compaction): Promise<boolean> => {
    const shrunk = await compact(run, asking, plan)
    if (shrunk) conversation = await read()
    return shrunk
  }
  const keep = (share: number, canWait = false): Promise<boolean> => {
    // When the model reports overflow, its window may be far smaller than the setting says.
    const scale = Math.min(run.services.contextTokens, tokensIn(conversation.history))
    return shrink({ keepTokens: scale * share, pieceTokens: scale * PIECE, canWait, isModelUp })
  }

  if (isNearlyFull(run, asking, { ...conversation, turn: wholeTurn }))
    await keep(KEEP, !run.thread.head.history.summaryWithheld)
  let outcome = await askWhole(QUICKLY)
  for (const share of [KEEP, 0]) {
    if (!(outcome instanceof ModelError) || outcome.kind !== 'overflow') break
    // The history is not given up for an input that may be too long by itself.
    if (tokensIn(conversation.history) * (share > 0 ? 2 : 1) <= tokensIn(conversation.turn)) break
    await setAside(run, outcome)
    if (!(await keep(share))) break
    outcome = await askWhole(QUICKLY)
  }
  // The summary may repeat what the filter objects to, and is then given up in its turn.
  for (let round = 0; round < 2 && isFilteredPrompt(outcome); round++) {
    if (!(await filterStopsHistory(run, asking, conversation.history))) break
    await setAside(run, outcome)
    if (!(await shrink({ keepTokens: 0, pieceTokens: tokensIn(conversation.history) * FILTERED_PIECE }))) break
    outcome = await askWhole(QUICKLY)
  }
  if (mayBeThePrompt(outcome, isModelUp))
    outcome = await new Search(run, { asking, conversation, askWhole, shrink }, outcome).result()
  // The window may be smaller than the setting says, and a server may say so in any words.
  while (
    outcome instanceof ModelError &&
    (outcome.kind === 'overflow' || (outcome.kind === 'refused' && outcome.promptInDoubt))
  ) {
    const size = tokensIn(conversation.turn)
    const tokens = size * AFTER_OVERFLOW
    const turn = withShorterResults(wholeTurn, tokens)
    if (tokensIn(turn) > size * SHORTEN_ABOVE) break
    await setAside(run, outcome)
    conversation = { ...conversation, turn }
    outcome = await askWhole(QUICKLY)
    if (!(outcome instanceof ModelError)) roomFound.set(run, { turn: activeTurn(run.thread).turn, tokens })
  }
  if (outcome instanceof ModelError) throw outcome
  return outcome
}
