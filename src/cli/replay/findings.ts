// What the replays of a turn came to, in the words that the terminal and the page share.
import { sortedJson } from '../../record/names'
import type { Usage } from '../../record/views'
import type { ReplayedCall } from '../../testing/replay/recorded-calls'
import type { Replay } from '../../testing/replay/replay-turn'

export interface Finding {
  threadId: string
  turn: number
  question: string
  /** What people wrote with a thumbs-down. */
  complaints: string[]
  /** One for each repeat that finished. */
  replays: Replay[]
  failure?: string
}

export const HEADINGS = {
  effects: 'Effects changed',
  failed: 'Could not be replayed',
  words: 'Words changed',
  same: 'Unchanged',
} as const

export type Verdict = keyof typeof HEADINGS

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`

function verdictOfReplay({ before, after, changed }: Replay): Verdict {
  if (changed) return 'effects'
  const isSame = before.text === after.text && !before.error === !after.error && !after.calls.some(({ isNew }) => isNew)
  return isSame ? 'same' : 'words'
}

/** The worst of its replays. */
export function verdictOf({ replays, failure }: Finding): Verdict {
  const verdicts = replays.map(verdictOfReplay)
  if (verdicts.includes('effects')) return 'effects'
  return failure !== undefined ? 'failed' : verdicts.includes('words') ? 'words' : 'same'
}

export function byVerdict(findings: Finding[]): [Verdict, Finding[]][] {
  return (Object.keys(HEADINGS) as Verdict[]).map((verdict) => [
    verdict,
    findings.filter((one) => verdictOf(one) === verdict),
  ])
}

export const callText = ({ toolName, input }: ReplayedCall): string =>
  input === undefined || input === null ? toolName : `${toolName} ${JSON.stringify(input)}`

const effectsOf = (calls: ReplayedCall[]): string =>
  calls
    .filter(({ hasEffects }) => hasEffects)
    .map(callText)
    .join(' and ') || 'nothing with an effect'

/** The distinct outcomes of a turn's replays, those that changed its effects first, each with how often it came. */
export function outcomesOf({ replays }: Finding): { replay: Replay; times: number }[] {
  const outcomes = new Map<string, { replay: Replay; times: number }>()
  for (const replay of replays) {
    const { text, calls, error } = replay.after
    const key = sortedJson(replay.changed ? calls : [calls, text, error])
    outcomes.set(key, { replay, times: (outcomes.get(key)?.times ?? 0) + 1 })
  }
  return [...outcomes.values()].sort((a, b) => Number(b.replay.changed) - Number(a.replay.changed) || b.times - a.times)
}

/** Why a replay counts as changed, and where it fell short. */
export function remarksOn({ before, after, changed, notes }: Replay): string[] {
  const unanswered = after.calls.filter(({ isNew, hasEffects }) => isNew && !hasEffects).map(callText)
  return [
    ...(changed ? [`It would now call ${effectsOf(after.calls)}, and did call ${effectsOf(before.calls)}.`] : []),
    ...unanswered.map((call) => `The replay ended at ${call}, which has no recorded result.`),
    ...(after.error ? [`It would now fail with ${after.error}`] : []),
    ...notes,
  ]
}

/** Empty unless the turn was replayed more than once. */
export function steadinessOf({ replays }: Finding): string {
  const share = (verdict: Verdict): number => replays.filter((one) => verdictOfReplay(one) === verdict).length
  if (replays.length < 2) return ''
  return `Of ${replays.length} replays, ${share('effects')} changed the effects, ${share('words')} only the words, and ${share('same')} nothing.`
}

/** A turn that was replayed several times counts with its mean. */
export function tokensOf(findings: Finding[]): string {
  const side = (name: 'before' | 'after'): string => {
    const sum = (kind: keyof Usage): string => {
      const shares = findings.flatMap(({ replays }) =>
        replays.map((one) => (one[name].usage[kind] ?? 0) / replays.length),
      )
      return Math.round(shares.reduce((all, share) => all + share, 0)).toLocaleString('en')
    }
    return `${sum('inputTokens')} in and ${sum('outputTokens')} out ${name}`
  }
  return `Tokens: ${side('before')}, ${side('after')}.`
}

export function summaryOf(findings: Finding[]): string {
  const parts = byVerdict(findings).map(
    ([verdict, { length }]) => `${HEADINGS[verdict]}: ${length.toLocaleString('en')}.`,
  )
  return `Replayed ${counted(findings.length, 'turn')}. ${parts.join(' ')} ${tokensOf(findings)}`
}
