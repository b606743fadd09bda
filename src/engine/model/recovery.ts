// Gets an answer to a prompt that is too long, or that the model refuses. The history is summarised beforehand or
// afterwards, the turn's own results are shortened, and last its files are left out. Each remedy passes on an outcome
// that it is not meant for.
import type { ModelMessage } from 'ai'
import { filesIn } from '../../agent/model/parts'
import { MAX_MESSAGES, messagesIn, tokensIn, tokensInText } from '../../agent/model/prompt-size'
import { isPromptSuspect } from '../../protocol/holds/outages'
import { refusedFile } from '../../words/files'
import * as forModel from '../../words/for-model'
import { askModel, askPrompt } from './ask-model'
import { bareQuestion, compact } from './compaction'
import { setAside, type Answer, type ModelOutcome } from './outcome'
import { refusedFiles, roomFound, SHORTEN_ABOVE, tellOnce, type Prompt } from './prompt'
import { QUICKLY } from './retries'
import { LONG_TOKENS, searchForCause } from './shorter-prompt'
import { withShorterResults } from './shorter-results'

/** Shares of the window: history is summarised above the first, down to the second, in pieces of the third. */
const COMPACT_ABOVE = 0.8
const KEEP = 0.25
const PIECE = 0.6
/** A piece that the filter stops is lost, so there the pieces are this share of the history. */
const FILTERED_PIECE = 1 / 8
/** After a refusal, the turn is tried at this share of its size. */
const AFTER_OVERFLOW = 0.6
/** Of so many of a turn's files, each is left out alone before all are. */
const FILES_TRIED_ALONE = 10

/** Asks a harmless question after these messages, to learn what the model accepts. Throws if the model is down. */
async function probe({ run, asking }: Prompt, before: ModelMessage[]): Promise<ModelOutcome> {
  const outcome = await askModel(run, bareQuestion(asking, [...before, forModel.CONNECTION_TEST]), QUICKLY)
  if (outcome.kind === 'unavailable') throw outcome
  await setAside(run, outcome)
  return outcome
}

function isNearlyFull({ run, asking, conversation: { history, turn } }: Prompt): boolean {
  const { contextTokens } = run.services
  const { uncountedTokens = 0, summaryWithheld } = run.thread.head.history
  // One message is the instructions, and one the note of the time.
  if (messagesIn(history) + messagesIn(turn) + 2 > MAX_MESSAGES) return true
  const historyTokens = tokensIn(history) + uncountedTokens
  const tokens = historyTokens + tokensInText(asking.instructions) + tokensIn(turn)
  // If the turn itself is what fills the window, summarising again would gain nothing.
  const gains = history.length > 1 && historyTokens > contextTokens * 2 * KEEP
  return gains && tokens > contextTokens * (summaryWithheld ? 1 : COMPACT_ABOVE)
}

function compactTo(prompt: Prompt, share: number, canWait = false): Promise<boolean> {
  const { run, history, isModelUp } = prompt
  // When the model reports overflow, its window may be far smaller than the setting says.
  const scale = Math.min(run.services.contextTokens, tokensIn(history))
  return compact(prompt, { keepTokens: scale * share, pieceTokens: scale * PIECE, canWait, isModelUp })
}

/** Does nothing unless the prompt nearly fills the window, or its length may be why the turn is held. */
export async function summariseIfTooLong(prompt: Prompt): Promise<void> {
  const { run } = prompt
  // A long prompt that keeps getting 429 or 500 is tried again only after a tiny one.
  if (isPromptSuspect(run.thread.head, run.services.clock.now()) && tokensIn(prompt.history) >= LONG_TOKENS) {
    await probe(prompt, [])
    prompt.isModelUp = true
  }
  if (isNearlyFull(prompt)) await compactTo(prompt, KEEP, !run.thread.head.history.summaryWithheld)
}

/** `first` is an error or an empty answer. Gives the answer that the step goes on with, or throws what ends it. */
export async function recover(prompt: Prompt, first: ModelOutcome): Promise<Answer> {
  let outcome = await summariseOverflow(prompt, first)
  outcome = await summariseFilteredHistory(prompt, outcome)
  outcome = await searchForCause(prompt, outcome)
  outcome = await shortenResults(prompt, outcome)
  outcome = await leaveOutFiles(prompt, outcome)
  if (outcome.kind !== 'answered') throw outcome
  return outcome
}

async function summariseOverflow(prompt: Prompt, outcome: ModelOutcome): Promise<ModelOutcome> {
  for (const share of [KEEP, 0]) {
    if (outcome.kind !== 'overflow') break
    // The history is not given up for an input that may be too long by itself.
    if (tokensIn(prompt.history) * (share > 0 ? 2 : 1) <= tokensIn(prompt.turn)) break
    await setAside(prompt.run, outcome)
    if (!(await compactTo(prompt, share))) break
    outcome = await askPrompt(prompt)
  }
  return outcome
}

/** An answer that the filter cut short has no cause, because the server took its prompt. */
const isFilteredPrompt = (outcome: ModelOutcome): boolean => outcome.kind === 'filtered' && outcome.cause !== undefined

/**
 * A content filter that objects to the history would stop every later turn too. The turn is not tried without the
 * history, since what the filter stops in the two together must stay stopped.
 */
async function filterStopsHistory(prompt: Prompt): Promise<boolean> {
  if (prompt.history.length === 0 || !isFilteredPrompt(await probe(prompt, prompt.history))) return false
  return (await probe(prompt, [])).kind === 'answered'
}

async function summariseFilteredHistory(prompt: Prompt, outcome: ModelOutcome): Promise<ModelOutcome> {
  // The summary may repeat what the filter objects to, and is then given up in its turn.
  for (let round = 0; round < 2 && isFilteredPrompt(outcome); round++) {
    if (!(await filterStopsHistory(prompt))) break
    await setAside(prompt.run, outcome)
    if (!(await compact(prompt, { keepTokens: 0, pieceTokens: tokensIn(prompt.history) * FILTERED_PIECE }))) break
    outcome = await askPrompt(prompt)
  }
  return outcome
}

const objectsToPrompt = (outcome: ModelOutcome): boolean =>
  outcome.kind === 'overflow' || (outcome.kind === 'refused' && outcome.promptInDoubt)

/** The window may be smaller than the setting says, and a server may say so in any words. */
async function shortenResults(prompt: Prompt, outcome: ModelOutcome): Promise<ModelOutcome> {
  while (objectsToPrompt(outcome)) {
    const size = tokensIn(prompt.turn)
    const tokens = size * AFTER_OVERFLOW
    const turn = withShorterResults(prompt.conversation.turn, tokens)
    if (tokensIn(turn) > size * SHORTEN_ABOVE) break
    await setAside(prompt.run, outcome)
    prompt.turn = turn
    outcome = await askPrompt(prompt)
    if (outcome.kind === 'answered') roomFound(prompt.run).tokens = tokens
  }
  return outcome
}

/** Only the model can tell that a PDF has a password or too many pages, or that it takes no images. */
async function leaveOutFiles(prompt: Prompt, outcome: ModelOutcome): Promise<ModelOutcome> {
  const { run } = prompt
  const refused = refusedFiles(run)
  const known = refused.data
  const files = prompt.turn.flatMap(filesIn)
  // A tool's result may be personal, so the person is told only of the files that people have sent.
  const sent = prompt.turn
    .filter(({ role }) => role === 'user')
    .flatMap(filesIn)
    .map(({ data }) => data)
  const alone = files.length > 1 ? files.slice(0, FILES_TRIED_ALONE).map((file) => [file]) : []
  for (const some of [...alone, files]) {
    if (some.length === 0 || !(objectsToPrompt(outcome) || outcome.kind === 'unsupported_file')) break
    await setAside(run, outcome)
    refused.data = [...known, ...some.map(({ data }) => data)]
    await prompt.read()
    outcome = await askPrompt(prompt)
    // The history may hold such a file too.
    if (some === files) outcome = await searchForCause(prompt, outcome)
    const toTell = some.filter(({ data }) => sent.includes(data))
    if (outcome.kind === 'answered') await tellOnce(run, toTell.map(refusedFile.forPeople))
    else refused.data = known
  }
  return outcome
}
