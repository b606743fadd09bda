// A workbook as text: each sheet under its name, as CSV, with its cells as Excel shows them.
import { read, utils, type CellObject, type Range, type WorkSheet } from '@e965/xlsx'
import { format, isDateFormat } from 'numfmt'
import { TooLargeError } from './unpack'

/** Empty cells between the corners of a sheet count too, since each is a comma. */
const MAX_CELLS = 10_000_000

/** From the sheet's first cell to the last that holds something. A cell that only has a colour may lie far beyond. */
function rangeOf(sheet: WorkSheet): Range {
  const { s: first } = utils.decode_range(sheet['!ref'] ?? 'A1')
  const last = { ...first }
  for (const [row, cells] of Object.entries(sheet['!data'] ?? [])) {
    const filled = Object.entries(cells).findLast(([, cell]) => cell.t !== 'z' || cell.f)
    if (filled) Object.assign(last, { r: Number(row), c: Math.max(last.c, Number(filled[0])) })
  }
  return { s: first, e: last }
}

const cellsIn = ({ s: first, e: last }: Range): number => (last.r - first.r + 1) * (last.c - first.c + 1)

/** How many days later a workbook that counts from 1904 begins. */
const DAYS_TO_1904 = 1462

function shown(value: number, pattern: string, from1904: boolean): string {
  // Excel fits a number without a format to its column's width, which would turn a long id into 1.23457E+14.
  if (/^(General|@)$/i.test(pattern)) return String(Number.isInteger(value) ? value : Number(value.toPrecision(15)))
  // Excel shows the default date in each reader's own order, and 1/2/26 would be ambiguous.
  const dated = pattern.replace(/^m\/d\/yy(?!y)/, 'yyyy-mm-dd')
  // The parser's table of Excel's own formats lacks this colon.
  const plain = dated === 'mmss.0' ? 'mm:ss.0' : dated
  const days = from1904 && isDateFormat(plain) && /[dy]/i.test(plain) ? DAYS_TO_1904 : 0
  const options = { throws: false, invalid: String(value), overflow: String(value) }
  const text = format(plain, value + days, options).trim()
  // Some formats tell a negative number only by its colour.
  const lacksSign = value < 0 && /[1-9]/.test(text) && text === format(plain, -value, options).trim()
  return lacksSign ? `-${text}` : text
}

interface BookSettings {
  WBProps?: { date1904?: boolean }
  CalcPr?: { fullCalcOnLoad?: string }
}

/** A program that cannot calculate writes a formula with no result, or with 0 and a request that Excel calculate it. */
function isUncalculated({ f: formula, t: type, v: value }: CellObject, { CalcPr }: BookSettings): boolean {
  return formula !== undefined && (type === 'z' || (value === 0 && /^(1|true)$/.test(CalcPr?.fullCalcOnLoad ?? '')))
}

function csvOf(sheet: WorkSheet, range: Range, settings: BookSettings): string {
  const from1904 = settings.WBProps?.date1904 === true
  // The parser's own formatting gives up on some patterns, such as dd.mm.yyyy, and leaves the bare number.
  for (const cell of Object.values(sheet['!data'] ?? []).flatMap((row) => Object.values(row))) {
    if (isUncalculated(cell, settings)) Object.assign(cell, { t: 's', v: `=${cell.f}` })
    if (cell.t === 'n' && typeof cell.v === 'number') cell.w = shown(cell.v, String(cell.z ?? 'General'), from1904)
  }
  return utils.sheet_to_csv({ ...sheet, '!ref': utils.encode_range(range) }, { blankrows: false })
}

export function workbookText(bytes: Uint8Array): string {
  const book = read(bytes, {
    dense: true,
    nodim: true,
    sheetStubs: true,
    cellNF: true,
    cellHTML: false,
    cellText: false,
  })
  let room = MAX_CELLS
  const sheets = book.SheetNames.map((name, index) => {
    const sheet = book.Sheets[name]
    if (!sheet) throw new Error('A sheet is damaged.')
    const range = rangeOf(sheet)
    if ((room -= cellsIn(range)) < 0) throw new TooLargeError()
    const kind = book.Workbook?.Sheets?.[index]?.Hidden ? 'Hidden sheet' : 'Sheet'
    return `## ${kind}: ${name}\n${csvOf(sheet, range, book.Workbook ?? {})}`
  })
  return sheets.join('\n\n')
}
