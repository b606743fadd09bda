import { byVerdict, HEADINGS, outcomesOf, remarksOn, steadinessOf, summaryOf, tokensOf, type Finding } from './findings'

const QUOTED_LENGTH = 200

/** A terminal would obey the control characters in a person's or a model's text. */
const printable = (line: string): string => line.replace(/[\p{Cc}\p{Bidi_Control}]+/gu, ' ')

const quoted = (text: string): string =>
  `"${text.slice(0, QUOTED_LENGTH).toWellFormed()}${text.length > QUOTED_LENGTH ? '…' : ''}"`

function linesOf(finding: Finding): string[] {
  const { threadId, turn, question, complaints, replays, failure } = finding
  const outcomes = outcomesOf(finding).flatMap(({ replay, times }) => [
    ...remarksOn(replay),
    replay.changed || replay.after.text === '' ? '' : `Now:    ${quoted(replay.after.text)}`,
    replays.length > 1 ? `(${times} of ${replays.length})` : '',
  ])
  const details = [
    ...complaints.map((complaint) => `Rated down: ${quoted(complaint)}`),
    replays[0] ? `Before: ${quoted(replays[0].before.error ?? replays[0].before.text)}` : '',
    ...outcomes,
    steadinessOf(finding),
    failure ?? tokensOf([finding]),
  ]
  return [
    `  Thread ${threadId}, turn ${turn}: ${quoted(question)}`,
    ...details.filter(Boolean).map((line) => `    ${line}`),
  ]
}

export function textReport(findings: Finding[]): string {
  const sections = byVerdict(findings).flatMap(([verdict, found]) =>
    verdict === 'same' || found.length === 0 ? [] : ['', HEADINGS[verdict], ...found.flatMap(linesOf)],
  )
  return [...sections, '', summaryOf(findings)].map(printable).join('\n')
}
