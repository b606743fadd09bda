import { existsSync, readFileSync } from 'node:fs'
import { TurnkeepError } from '../../errors'

/** Reads a file as Core Tools does, comments and trailing commas included. Nothing if it is missing or blank. */
export async function readJsonFile(path: string): Promise<unknown> {
  if (!existsSync(path)) return undefined
  const unreadable = (why: string): Error => new TurnkeepError('invalid_settings_file', `${path} ${why}.`)
  const text = new TextDecoder().decode(readFileSync(path))
  if (/[\0\uFFFD]/.test(text)) throw unreadable('is not UTF-8 text. Save it as UTF-8')

  const { parse, printParseErrorCode } = await import('jsonc-parser')
  const errors: Parameters<typeof parse>[1] = []
  const value: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true })
  const [error] = errors
  if (!error) return value
  const line = text.slice(0, error.offset).split(/\r\n?|\n/).length
  throw unreadable(`is not valid JSON: ${printParseErrorCode(error.error)} on line ${line}`)
}
