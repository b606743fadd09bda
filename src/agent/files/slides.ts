// A presentation as text: each slide's words, tables and charts, and its speaker's notes.
import { Parser } from 'htmlparser2'
import type { ChartItem, Element, parse } from 'pptxtojson'
// @ts-expect-error The package's main file exports nothing under Node, and this one has no types.
import * as pptx from 'pptxtojson/dist/index.cjs'

function plain(html = ''): string {
  let text = ''
  const onclosetag = (name: string): void => void (/^(p|li|br)$/.test(name) && (text += '\n'))
  new Parser({ ontext: (piece) => void (text += piece), onclosetag }).end(html)
  return text.replaceAll('\u00a0', ' ').trim()
}

function seriesOf(series: ChartItem | number[]): string {
  if (Array.isArray(series)) return series.join(', ')
  return `${series.key}: ${series.values.map(({ x, y }) => [series.xlabels[x], y].join(' ').trim()).join(', ')}`
}

function linesOf(element: Element): string[] {
  if ('elements' in element) return element.elements.flatMap(linesOf)
  if (element.type === 'table') return element.data.map((row) => row.map(({ text }) => plain(text)).join(' | '))
  if (element.type === 'chart') return ['Chart:', ...element.data.map(seriesOf)]
  return 'content' in element ? [plain(element.content)] : []
}

export async function slidesText(bytes: Uint8Array): Promise<string> {
  const { slides } = await (pptx as { parse: typeof parse }).parse(bytes as never, { imageMode: 'none' })
  const texts = slides.map(({ elements, note }, index) => {
    const lines = [...elements.flatMap(linesOf), plain(note) && `Notes: ${plain(note)}`]
    return [`## Slide ${index + 1}`, ...lines.filter(Boolean)].join('\n')
  })
  return texts.join('\n\n')
}
