// A turn whose own results outgrow the window goes on with the older ones shortened. Only the prompt changes.
import type { ModelMessage, ToolResultPart } from 'ai'
import { textOfOutput, withOnlyText } from '../../agent/model/parts'
import { BYTES_PER_TOKEN, tokensIn } from '../../agent/model/prompt-size'
import * as forModel from '../../words/for-model'

/** How much of an older result stays: enough to tell what it was, or less if there are very many. */
const KEPT_BYTES = [1000, 100]

const tokensOf = (result: ToolResultPart): number => tokensIn([{ role: 'tool', content: [result] }])

function cut(result: ToolResultPart, bytes: number): ToolResultPart {
  const words = textOfOutput(result.output)
  const { read } = new TextEncoder().encodeInto(words, new Uint8Array(bytes))
  const value = read < words.length ? forModel.resultShortened(words.slice(0, read)) : words
  const shorter = { ...result, output: withOnlyText(result.output, value) }
  return tokensOf(shorter) < tokensOf(result) ? shorter : result
}

const resultsIn = ({ role, content }: ModelMessage): ToolResultPart[] =>
  role === 'tool' ? content.filter((part) => part.type === 'tool-result') : []

/** The turn within this many tokens, or as near as shortening its results gets it. The oldest give way first. */
export function withShorterResults(turn: ModelMessage[], tokens: number): ModelMessage[] {
  let excess = tokensIn(turn) - tokens
  if (excess <= 0) return turn
  const shortened = new Map<unknown, ToolResultPart>()
  const shorten = (results: ToolResultPart[], bytes: number): void => {
    for (const result of results) {
      if (excess <= 0) return
      const shorter = cut(result, bytes)
      excess -= tokensOf(shortened.get(result) ?? result) - tokensOf(shorter)
      shortened.set(result, shorter)
    }
  }
  const older = turn.map(resultsIn).filter((results) => results.length > 0)
  const newest = older.pop() ?? []
  for (const bytes of KEPT_BYTES) shorten(older.flat(), bytes)
  // The model has yet to read the newest, so they share the room that is left.
  let share = Math.max(0, ...newest.map(tokensOf)) * BYTES_PER_TOKEN
  while (excess > 0 && share > Math.min(...KEPT_BYTES)) shorten(newest, (share = Math.floor(share * 0.8)))
  return turn.map((message) =>
    message.role === 'tool'
      ? { ...message, content: message.content.map((part) => shortened.get(part) ?? part) }
      : message,
  )
}
