// What a turn records of its calls to the model.
import type { Omission, Source } from '../../record/head'
import { replaceHistory } from '../../record/logs/history'
import { addEvent } from '../../record/logs/journal'
import { readLog } from '../../record/logs/segment-log'
import { noteUnlinked } from '../../record/thread'
import { addUsage } from '../../record/usage'
import type { Provenance, StepEnding, Usage } from '../../record/views'
import { liftHold } from '../../record/work'
import * as forModel from '../../words/for-model'
import { activeTurn, type TurnDraft } from '../draft'

export interface ModelStep {
  usage: Usage
  durationMs: number
  ending?: StepEnding
  provenance?: Provenance
  /** The id of the fallback that answered, if one did. */
  model?: string
  /** The model's count of the prompt, less our estimate of it. */
  uncountedTokens?: number
}

export const recordUsage = (draft: TurnDraft, usage: Usage): void => addUsage(activeTurn(draft).usage, usage)

export function recordStep(draft: TurnDraft, { uncountedTokens, provenance, ...step }: ModelStep): void {
  const { head, rules } = draft
  const active = activeTurn(draft)
  active.modelSteps++
  active.stalls = 0
  if (active.provenance?.sources && 'item' in active.provenance.sources) noteUnlinked(draft)
  active.provenance = provenance && {
    ...provenance,
    sources: provenance.sources && draft.items.keep(provenance.sources),
  }
  liftHold(head, 'model', 'budget')
  recordUsage(draft, step.usage)
  addEvent(draft, active.turn, { type: 'step', ...step })
  if (uncountedTokens === undefined) return
  // A small difference changes no decision, and is not worth its bytes.
  head.history.uncountedTokens = Math.abs(uncountedTokens) > rules.contextTokens / 50 ? uncountedTokens : undefined
}

/** The list only grows, and is stored with whatever may cite it, so a number keeps its meaning on every worker. */
export function keepSources(draft: TurnDraft, sources: Source[]): void {
  const active = activeTurn(draft)
  const { count = 0, list } = active.sources ?? {}
  if (count >= sources.length) return
  active.sources = { count: sources.length, list: draft.items.keep(sources) }
  if ('item' in active.sources.list || (list && 'item' in list)) noteUnlinked(draft)
}

/** Journals a call to the model that failed, or whose answer was not used. */
export function recordRetry(
  draft: TurnDraft,
  attempt: number,
  call: { detail: string; durationMs?: number; usage?: Usage },
): void {
  const { detail, durationMs, usage } = call
  if (usage) recordUsage(draft, usage)
  const { turn } = activeTurn(draft)
  addEvent(draft, turn, { type: 'retry', cause: 'model', attempt, detail: detail.slice(0, 200), durationMs })
}

/** Later prompts leave these parts of the history out. */
export function recordOmissions({ head: { history } }: TurnDraft, omitted: Omission[]): void {
  history.omitted = [...(history.omitted ?? []), ...omitted]
}

interface Summarising extends Pick<ModelStep, 'usage' | 'durationMs'> {
  /** The edition of the history that was summarised, how many of its messages, and the last of them. */
  edition: number
  replaced: number
  last: { position: number; at?: number }
  /** Absent if the history is to stay as it is. */
  summary?: string
  isWithheld: boolean
}

export async function recordSummary(draft: TurnDraft, summarising: Summarising): Promise<void> {
  const { edition, replaced, last, summary, isWithheld, usage, durationMs } = summarising
  const { history } = draft.head
  recordUsage(draft, usage)
  // If someone has replaced the history through the store meanwhile, theirs stands.
  if (history.edition !== edition) return
  if (isWithheld) history.summaryWithheld = true
  if (summary === undefined) return
  const kept = await readLog(draft.items, history.log, ({ lastPosition }) => lastPosition > last.position)
  replaceHistory(draft, [{ data: forModel.summary(summary), at: last.at }, ...kept])
  addEvent(draft, activeTurn(draft).turn, { type: 'compaction', replaced, kept: kept.length, durationMs })
}
