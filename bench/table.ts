import { availableParallelism, cpus, totalmem } from 'node:os'
import type { AppName } from './rig/apps'
import type { Stack } from './rig/stack'

/** In the order in which docs/performance.md has them. */
const titles = {
  trips: 'Round trips before the reply',
  faults: 'Payments and answers when things go wrong',
  targets: 'Against the SDK bot, and the cost of a turn',
  counts: 'Other counts and times',
  scale: 'At scale',
  tasks: 'Tasks',
  features: 'Each feature through each interface',
}
export type Table = keyof typeof titles

/** One figure in one column. A row with no target is there for comparison. */
export interface Row {
  /** By default, the table of its measure. */
  table?: Table
  measure: string
  figure: string
  target?: string
  met?: boolean
}

export type Cell = Row & { table: Table; column: string }

/** `contender` is the app that the column stands for. */
export type Measure = (stack: Stack, contender: AppName) => Promise<Row[]> | AsyncIterable<Row>

export const round = (value: number, digits = 2) => String(Number(value.toFixed(digits)))
export const kilobytes = (bytes: number) => `${round(bytes / 1000, 1)} KB`

/** The row of a ratio that has a ceiling. */
export const ratioRow = (measure: string, ratio: number, most: number, detail: string): Row => ({
  measure,
  figure: `${ratio.toFixed(2)}× (${detail})`,
  target: `≤ ${most}×`,
  met: ratio <= most,
})

export const timeRow = (measure: string, ours: number, theirs: number, most: number) =>
  ratioRow(measure, ours / theirs, most, `${round(ours, 0)} : ${round(theirs, 0)} ms`)

function verdict(row: Cell[]) {
  const judged = row.filter(({ target }) => target !== undefined)
  const missed = judged.filter(({ met }) => !met).map(({ column }) => column.replace('Turnkeep on ', ''))
  if (missed.length === 0) return judged.length > 0 ? 'met' : ''
  return missed.length === judged.length ? '**missed**' : `**missed** on ${missed.join(' and ')}`
}

const distinct = (values: string[]) => [...new Set(values)]

function markdownOf(cells: Cell[], allColumns: string[]) {
  const columns = allColumns.filter((name) => cells.some(({ column }) => column === name))
  const hasTargets = cells.some(({ target }) => target)
  const lines = distinct(cells.map(({ measure }) => measure)).map((name) => {
    const row = cells.filter(({ measure }) => measure === name)
    const figures = columns.map((name) => row.find(({ column }) => column === name)?.figure ?? '')
    return [name, ...figures, ...(hasTargets ? [row.find(({ target }) => target)?.target ?? '', verdict(row)] : [])]
  })
  const header = ['Measure', ...columns, ...(hasTargets ? ['Target', 'Result'] : [])]
  return [header, header.map(() => '-'), ...lines].map((line) => `| ${line.join(' | ')} |`).join('\n')
}

export async function printTables(cells: Cell[], columns: string[], notes: string[]) {
  const tables = Object.entries(titles).flatMap(([name, title]) => {
    const own = cells.filter(({ table }) => table === name)
    return own.length > 0 ? [`## ${title}`, markdownOf(own, columns)] : []
  })
  const machine = `${availableParallelism()} cores of ${cpus()[0].model.trim()}, ${round(totalmem() / 2 ** 30, 0)} GB`
  const hardware = `Measured on ${machine}, ${process.platform}, Node ${process.versions.node}.`
  const { format } = await import('prettier')
  console.log(await format([...tables, ...notes, hardware].join('\n\n'), { parser: 'markdown' }))
}
