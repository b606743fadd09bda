// Checks a server's tools one by one. The client would refuse the whole list for one that is malformed.
import { isRecord } from '../tools/field-names'
import { mendSchema, UnusableSchema } from './mend-schema'

/** About a quarter of a common window, in every prompt. */
const MAX_DEFINITION_LENGTH = 100_000

export interface Definition {
  name: string
  title: string | undefined
  description: string | undefined
  inputSchema: Record<string, unknown>
  annotations: { readOnlyHint: boolean }
}

export type CheckedTool =
  | { kind: 'usable'; name: string; definition: Definition; isMended: boolean }
  | { kind: 'leftOut'; name: string; why: string }

const textOr = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined)

/** A server that cuts a description to a length may leave half an emoji, for which models refuse the whole prompt. */
const wellFormed = (_key: string, value: unknown): unknown => (typeof value === 'string' ? value.toWellFormed() : value)

export function checkTool(given: unknown): CheckedTool {
  const tool = isRecord(given) ? given : {}
  const name = textOr(tool.name)
  if (!name?.trim()) return { kind: 'leftOut', name: '', why: 'It has no name.' }
  const leftOut = (why: string): CheckedTool => ({ kind: 'leftOut', name, why })
  if (isRecord(tool.execution) && tool.execution.taskSupport === 'required') {
    return leftOut('Its server runs it only as an MCP task, which Turnkeep does not ask for.')
  }
  try {
    const hints = isRecord(tool.annotations) ? tool.annotations : {}
    const definition = {
      name,
      title: textOr(tool.title) ?? textOr(hints.title),
      description: textOr(tool.description),
      inputSchema: mendSchema(tool.inputSchema),
      annotations: { readOnlyHint: hints.readOnlyHint === true },
    }
    const text = JSON.stringify(definition, wellFormed)
    if (text.length > MAX_DEFINITION_LENGTH) {
      return leftOut(`Its description and schema are longer than ${MAX_DEFINITION_LENGTH} characters.`)
    }
    const isMended = JSON.stringify(definition.inputSchema) !== JSON.stringify(tool.inputSchema)
    return { kind: 'usable', name, definition: { ...(JSON.parse(text) as Definition), name }, isMended }
  } catch (error) {
    return leftOut(error instanceof UnusableSchema ? error.message : 'Its schema cannot be read.')
  }
}
