// A workbook as text: each sheet under its name, as CSV, with its cells as Excel shows them.
import { read, utils, type WorkSheet } from '@e965/xlsx'
import { format, isDateFormat } from 'numfmt'
import { TooLargeError } from './unpack'

/** Empty cells between the corners of a sheet count too, since each is a comma. */
const MAX_CELLS = 10_000_000

function cellsIn(sheet: WorkSheet): number {
  const { s: first, e: last } = utils.decode_range(sheet['!ref'] ?? 'A1')
  return (last.r - first.r + 1) * (last.c - first.c + 1)
}

/** How many days later a workbook that counts from 1904 begins. */
const DAYS_TO_1904 = 1462

function shown(value: number, pattern: string, from1904: boolean): string {
  // Excel fits a number without a format to its column's width, which would turn a long id into 1.23457E+14.
  if (/^(General|@)$/i.test(pattern)) return String(Number.isInteger(value) ? value : Number(value.toPrecision(15)))
  // Excel shows the default date in each reader's own order, and 1/2/26 would be ambiguous.
  const plain = pattern.replace(/^m\/d\/yy(?!y)/, 'yyyy-mm-dd')
  const days = from1904 && isDateFormat(plain) && /[dy]/i.test(plain) ? DAYS_TO_1904 : 0
  return format(plain, value + days, { throws: false, invalid: String(value), overflow: String(value) }).trim()
}

function csvOf(sheet: WorkSheet, from1904: boolean): string {
  // The parser's own formatting gives up on some patterns, such as dd.mm.yyyy, and leaves the bare number.
  for (const cell of sheet['!data']?.flat() ?? []) {
    // A program may write a formula without its result, which would read as an empty cell.
    if (cell?.t === 'z' && cell.f) Object.assign(cell, { t: 's', v: `=${cell.f}` })
    if (cell?.t === 'n' && typeof cell.v === 'number') cell.w = shown(cell.v, String(cell.z ?? 'General'), from1904)
  }
  return utils.sheet_to_csv(sheet, { blankrows: false })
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
  if (Object.values(book.Sheets).reduce((cells, sheet) => cells + cellsIn(sheet), 0) > MAX_CELLS) {
    throw new TooLargeError()
  }
  const sheets = book.SheetNames.map((name, index) => {
    const sheet = book.Sheets[name]
    if (!sheet) throw new Error('A sheet is damaged.')
    return `## ${book.Workbook?.Sheets?.[index]?.Hidden ? 'Hidden sheet' : 'Sheet'}: ${name}\n${csvOf(sheet, book.Workbook?.WBProps?.date1904 === true)}`
  })
  return sheets.join('\n\n')
}
