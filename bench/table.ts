import { availableParallelism, cpus, totalmem } from 'node:os'
import type { Stack } from './rig/stack'

/** One figure on one provider. A row with no target is there for comparison. */
export interface Row {
  measure: string
  figure: string
  target?: string
  met?: boolean
}

export type Measure = (stack: Stack) => Promise<Row[]> | AsyncIterable<Row>

export const round = (value: number, digits = 2) => String(Number(value.toFixed(digits)))
export const kilobytes = (bytes: number) => `${round(bytes / 1000, 1)} KB`

/** The row of a ratio that has a ceiling. */
export const ratioRow = (measure: string, ratio: number, most: number, detail: string): Row => ({
  measure,
  figure: `${ratio.toFixed(2)}× (${detail})`,
  target: `≤ ${most}×`,
  met: ratio <= most,
})

function verdict(blob: Row, cosmos: Row) {
  if (blob.target === undefined) return ''
  if (blob.met === cosmos.met) return blob.met ? 'met' : '**missed**'
  return `**missed** on ${blob.met ? 'Cosmos' : 'Blob'}`
}

export async function printTable(blob: Row[], cosmos: Row[]) {
  const lines = [
    ['Measure', 'Blob', 'Cosmos', 'Target', 'Result'],
    Array(5).fill('-'),
    ...blob.map((row, n) => [row.measure, row.figure, cosmos[n].figure, row.target ?? '', verdict(row, cosmos[n])]),
  ]
  const machine = `${availableParallelism()} cores of ${cpus()[0].model.trim()}, ${round(totalmem() / 2 ** 30, 0)} GB`
  const hardware = `Measured on ${machine}, ${process.platform}, Node ${process.versions.node}.`
  const table = lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')
  const { format } = await import('prettier')
  console.log(await format(`${table}\n\n${hardware}`, { parser: 'markdown' }))
}
