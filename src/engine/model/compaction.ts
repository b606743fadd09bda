// Replaces the older part of the history by a summary.
import type { ModelMessage } from 'ai'
import { plainest } from '../../agent/model/fit-prompt'
import { ModelError, type Asking, type Question } from '../../agent/model/ports'
import { BYTES_PER_TOKEN, MAX_MESSAGES, newestWithin } from '../../agent/model/prompt-size'
import { recordSummary, recordUsage, type ModelStep } from '../../protocol/turns/model-steps'
import { displayable } from '../../record/state/codec'
import { addUsage, noUsage } from '../../record/usage'
import * as forModel from '../../words/for-model'
import { shorten } from '../../words/shorten'
import { checkSummary } from '../hooks/before-reply'
import { askModel } from './ask-model'
import { historyView } from './conversation'
import { setAside } from './outcome'
import type { Prompt } from './prompt'
import { BRIEFLY, QUICKLY } from './retries'

const SMALLEST_PIECE = 500

interface Compaction {
  /** How much of the newest history stays as it is. */
  keepTokens: number
  /** How much the model is given to summarise at once. */
  pieceTokens: number
  /** The prompt may still fit, so the history is not given up for a summary that `beforeReply` withholds. */
  canWait?: boolean
  /** The model has just answered a shorter prompt, so a 429 or a 500 may be about the length of a piece. */
  isModelUp?: boolean
  /** Asked once the summary is written. False leaves the history as it is. */
  isStillNeeded?(): Promise<boolean>
}

function lineOf({ role, content }: ModelMessage): string {
  return `${role}: ${shorten(typeof content === 'string' ? content : JSON.stringify(displayable(content)), 16_000)}`
}

/** The turn's model and the way to reach it, without the settings that shape an answer for the user. */
export function bareQuestion({ model, settings = {} }: Asking, messages: ModelMessage[]): Question {
  const { headers, providerOptions, reasoning, telemetry } = settings
  return {
    ...{ model, settings: { headers, providerOptions, reasoning, telemetry } },
    ...{ instructions: undefined, messages, tools: {} },
  }
}

/** The model gets one piece at a time, with the summary so far, because the whole may be more than the model takes. */
async function summarise(
  { run, asking }: Prompt,
  older: ModelMessage[],
  { pieceTokens, isModelUp, spent }: Compaction & { spent: Pick<ModelStep, 'usage' | 'durationMs'> },
): Promise<string | ModelError | undefined> {
  let rest = (plainest(older) ?? older).map(lineOf).join('\n')
  const longest = Math.max(SMALLEST_PIECE, Math.floor(pieceTokens * BYTES_PER_TOKEN))
  let length = longest
  let summary = ''
  while (rest !== '') {
    const content = forModel.nextPiece(summary, rest.slice(0, length))
    const asked = { ...bareQuestion(asking, [{ role: 'user', content }]), instructions: forModel.SUMMARISE }
    const outcome = await askModel(run, asked, isModelUp || summary !== '' ? BRIEFLY : QUICKLY)
    if (outcome.kind !== 'answered') {
      if (outcome.kind === 'unavailable' && !isModelUp) return outcome
      await setAside(run, outcome)
      // Crumbs would get through mere throttling too, and make a poor summary.
      const shortest = outcome.kind === 'unavailable' ? Math.max(longest / 4, SMALLEST_PIECE) : SMALLEST_PIECE
      if ((outcome.kind === 'overflow' || outcome.promptInDoubt) && length > shortest) {
        length = Math.ceil(Math.min(length, rest.length) / 2)
        continue
      }
      if (outcome.kind !== 'filtered') return outcome.kind === 'unavailable' ? outcome : undefined
      // A piece that the filter stops would otherwise fail every later turn.
      summary += forModel.PIECE_NOT_SUMMARISED
    } else {
      addUsage(spent.usage, outcome.usage)
      spent.durationMs += outcome.durationMs
      if (outcome.text.trim() === '') return undefined
      summary = shorten(outcome.text, Math.floor(length / 3))
    }
    rest = rest.slice(length)
  }
  return summary
}

/**
 * Has the prompt read anew. Gives false if the history is as it was: there was nothing to replace, or the model gave no
 * summary. Throws if the model is down.
 */
export async function compact(prompt: Prompt, plan: Compaction): Promise<boolean> {
  const { run } = prompt
  const { edition } = run.thread.head.history
  const { history, entries } = await historyView(run.thread, run.services.contextTokens)
  const replaced =
    history.length - newestWithin(history, { tokens: plan.keepTokens, messages: MAX_MESSAGES / 4 }).length
  const last = entries[replaced - 1]
  if (!last) return false

  const spent = { usage: noUsage(), durationMs: 0 }
  const written = await summarise(prompt, history.slice(0, replaced), { ...plan, spent })
  if (written instanceof ModelError) {
    if (spent.usage.inputTokens > 0) await run.save((draft) => recordUsage(draft, spent.usage))
    throw written
  }
  // A summary that cannot pass `beforeReply` must not fail every later turn.
  const passed =
    written && ((await checkSummary(run, written)) ?? (plan.canWait ? undefined : forModel.SUMMARY_WITHHELD))
  const summary = passed !== undefined && ((await plan.isStillNeeded?.()) ?? true) ? passed : undefined
  const isWithheld = Boolean(written) && passed === undefined
  await run.save((draft) => recordSummary(draft, { ...spent, edition, replaced, last, summary, isWithheld }))
  if (summary !== undefined) await prompt.read()
  return summary !== undefined
}
