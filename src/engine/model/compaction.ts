// Replaces the older part of the history by a summary.
import type { ModelMessage } from 'ai'
import { plainest } from '../../agent/model/fit-prompt'
import { ModelError } from '../../agent/model/ports'
import { BYTES_PER_TOKEN, MAX_MESSAGES, newestWithin } from '../../agent/model/prompt-size'
import { recordSummary, recordUsage, type ModelStep } from '../../protocol/turns/model-steps'
import { readLog } from '../../record/logs/segment-log'
import { displayable } from '../../record/state/codec'
import { addUsage, noUsage } from '../../record/usage'
import * as forModel from '../../words/for-model'
import { shorten } from '../../words/shorten'
import { withFiles } from '../files/attachments'
import { showFiles } from '../files/shown-files'
import { checkSummary } from '../hooks/before-reply'
import type { Run } from '../run/run'
import { askModel, BRIEFLY, isUnavailable, QUICKLY, setAside, type Asking, type Question } from './ask-model'
import { withOmissions } from './conversation'

const SMALLEST_PIECE = 500

export interface Compaction {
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
  run: Run,
  question: Asking,
  older: ModelMessage[],
  { pieceTokens, isModelUp, spent }: Compaction & { spent: Pick<ModelStep, 'usage' | 'durationMs'> },
): Promise<string | ModelError | undefined> {
  let rest = (plainest(older) ?? older).map(lineOf).join('\n')
  const longest = Math.max(SMALLEST_PIECE, Math.floor(pieceTokens * BYTES_PER_TOKEN))
  let length = longest
  let summary = ''
  while (rest !== '') {
    const content = forModel.nextPiece(summary, rest.slice(0, length))
    const asked = { ...bareQuestion(question, [{ role: 'user', content }]), instructions: forModel.SUMMARISE }
    const outcome = await askModel(run, asked, isModelUp || summary !== '' ? BRIEFLY : QUICKLY)
    if (outcome instanceof ModelError) {
      if (isUnavailable(outcome) && !isModelUp) return outcome
      await setAside(run, outcome)
      // Crumbs would get through mere throttling too, and make a poor summary.
      const shortest = outcome.kind === 'unavailable' ? Math.max(longest / 4, SMALLEST_PIECE) : SMALLEST_PIECE
      if ((outcome.kind === 'overflow' || outcome.promptInDoubt) && length > shortest) {
        length = Math.ceil(Math.min(length, rest.length) / 2)
        continue
      }
      if (outcome.kind !== 'filtered') return isUnavailable(outcome) ? outcome : undefined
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
 * Gives false if the history is as it was: there was nothing to replace, or the model gave no summary. Throws if it is
 * down.
 */
export async function compact(run: Run, question: Asking, plan: Compaction): Promise<boolean> {
  const { edition, log, omitted } = run.thread.head.history
  const entries = await readLog(run.thread.items, log)
  const loaded = await withFiles(
    run.thread.items,
    entries.map(({ data }) => data),
  )
  const stored = (await showFiles(loaded, run.services.contextTokens)).map(({ message }) => message)
  const positions = entries.map(({ position }) => position)
  const history = withOmissions(stored, positions, omitted).messages
  const replaced =
    history.length - newestWithin(history, { tokens: plan.keepTokens, messages: MAX_MESSAGES / 4 }).length
  const last = entries[replaced - 1]
  if (!last) return false

  const spent = { usage: noUsage(), durationMs: 0 }
  const written = await summarise(run, question, history.slice(0, replaced), { ...plan, spent })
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
  return summary !== undefined
}
