// An agent's `output`: the final answer is JSON that fits its schema, or the model is asked again.
import type { FlexibleSchema, ModelMessage } from 'ai'
import { parseInput, storedCall } from '../../agent/tools/input'
import { messageOf, TurnkeepError } from '../../errors'
import { parseExact } from '../../exact-json'
import * as forModel from '../../words/for-model'
import type { Run } from '../run/run'
import { setAside, type Answer } from './outcome'

const MAX_ATTEMPTS = 3
/** Models that have no JSON mode like to put their answer into a block of code. */
const FENCED = /^```(?:json)?([^]*)```$/i

async function fit(
  inputSchema: FlexibleSchema,
  answer: Answer,
): Promise<{ value: unknown; json: string } | { error: string }> {
  if (answer.cutOff) return { error: forModel.CUT_OFF_OUTPUT }
  const text = answer.text.trim()
  try {
    const { value: sent, large } = await parseExact(FENCED.exec(text)?.[1] ?? text)
    if (large) return { error: forModel.numberTooLarge(large) }
    const parsed = await parseInput({ inputSchema }, sent)
    if ('error' in parsed) return parsed
    // What the schema makes of it has its defaults and no stray fields, but a transform's result may not be JSON.
    const { input } = await storedCall({ inputSchema }, sent, parsed.value)
    return { value: parsed.value, json: JSON.stringify(input) }
  } catch (error) {
    return { error: messageOf(error) }
  }
}

/** An answer that calls tools, or one whose text is the output's JSON. Those that do not fit are stored nowhere. */
export async function fittingAnswer(
  run: Run,
  schema: FlexibleSchema,
  ask: (corrections: ModelMessage[]) => Promise<Answer>,
): Promise<Answer> {
  let corrections: ModelMessage[] = []
  for (let attempts = 0; attempts < MAX_ATTEMPTS; attempts++) {
    const answer = await ask(corrections)
    // Callers get the JSON alone.
    if (answer.calls.length > 0) return { ...answer, text: '' }
    // A caller who brings the schema is told that the answer is incomplete, and decides what to do.
    if (answer.cutOff && !run.services.agent.output) return answer
    const fitted = await fit(schema, answer)
    if ('json' in fitted) return { ...answer, text: fitted.json, output: fitted.value }
    await setAside(run, answer)
    const correction = forModel.answerAgain(fitted.error)
    corrections = answer.message ? [answer.message, correction] : [correction]
  }
  throw new TurnkeepError('output_invalid', `The model's answer did not fit "output" in ${MAX_ATTEMPTS} attempts.`)
}
