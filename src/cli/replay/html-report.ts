// One file that needs nothing else. Every text passes through `element`, and the page may run no script.
import escapeHtml from 'escape-html'
import type { ReplaySide } from '../../testing/replay/replay-turn'
import { byVerdict, callText, HEADINGS, outcomesOf, remarksOn, steadinessOf, summaryOf, type Finding } from './findings'

const STYLE = `
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
details { border: 1px solid #8886; border-radius: 6px; margin: .75rem 0; padding: .5rem 1rem }
summary { cursor: pointer; font-weight: 600 }
p, li, summary { white-space: pre-wrap; overflow-wrap: anywhere }
.sides { display: grid; grid-template-columns: repeat(auto-fit, minmax(18rem, 1fr)); gap: 0 2rem }
.facts { opacity: .75; font-size: .875rem }
li { font-family: ui-monospace, monospace; font-size: .875rem }
.effect { font-weight: 700 }
.new, .remark { background: #f903 }`

const element = (name: string, text: string, className = ''): string =>
  text === '' ? '' : `<${name}${className && ` class="${className}"`}>${escapeHtml(text)}</${name}>`

function sideOf(title: string, { text, calls, usage, version, model, error }: ReplaySide): string {
  const facts = [version && `version ${version}`, model, `${usage.inputTokens} tokens in, ${usage.outputTokens} out`]
  const items = calls.map((call) =>
    element('li', callText(call), [call.hasEffects && 'effect', call.isNew && 'new'].filter(Boolean).join(' ')),
  )
  const heading = element('h3', title) + element('p', facts.filter(Boolean).join(' · '), 'facts')
  return `<section>${heading}<ol>${items.join('')}</ol>${element('p', error ?? text)}</section>`
}

function turnOf(finding: Finding, isOpen: boolean): string {
  const { threadId, turn, question, complaints, replays, failure = '' } = finding
  const outcomes = outcomesOf(finding).map(({ replay, times }) => {
    const title = replays.length > 1 ? `Now, in ${times} of ${replays.length} replays` : 'Now'
    const remarks = remarksOn(replay).map((remark) => element('p', remark, 'remark'))
    return `${remarks.join('')}<div class="sides">${sideOf('Before', replay.before)}${sideOf(title, replay.after)}</div>`
  })
  return [
    `<details${isOpen ? ' open' : ''}>`,
    element('summary', question || '(No text)'),
    element('p', `Thread ${threadId}, turn ${turn}. ${steadinessOf(finding)}`, 'facts'),
    ...complaints.map((complaint) => element('p', `Rated down: ${complaint}`)),
    element('p', failure, 'remark'),
    ...outcomes,
    '</details>',
  ].join('')
}

export function htmlReport(findings: Finding[]): string {
  const sections = byVerdict(findings).flatMap(([verdict, found]) =>
    found.length === 0
      ? []
      : [element('h2', HEADINGS[verdict]), ...found.map((one) => turnOf(one, verdict !== 'same'))],
  )
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Turnkeep replay</title>
<style>${STYLE}</style>
<h1>Turnkeep replay</h1>
${element('p', summaryOf(findings))}
<p class="facts">Calls with effects are bold. A call that the recorded turn did not make is shaded, and ended its replay.</p>
${sections.join('\n')}
</html>
`
}
