import type { Input, InputBody } from '../../record/head'
import type { Rules } from '../draft'

/** The command that a message names by its first word, in any letter case, and the text after that word. */
export function commandIn(
  { commands }: Rules,
  { kind, executions }: Input,
  { text }: InputBody,
): { name: string; args: string } | undefined {
  if (kind !== 'message' || executions) return undefined
  const [, word = '', args = ''] = /^(\S*)\s*(.*)$/s.exec(text.trim()) ?? []
  const name = commands.find((command) => command.toLowerCase() === word.toLowerCase())
  return name === undefined ? undefined : { name, args }
}
