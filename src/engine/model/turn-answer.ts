// Puts a step's question together from the agent, the input and `beforeTurn`, and asks it.
import type { ModelMessage } from 'ai'
import { notice } from '../../protocol/turns/prompt'
import type { InputBody } from '../../record/head'
import type { Setup } from '../hooks/before-turn'
import { joined } from '../replies'
import type { Run } from '../run'
import { sourcesOf } from '../sources'
import { orStop } from '../stopping'
import { toolsOf } from '../tools/turn-tools'
import { fittingAnswer } from './output'
import { answerTurn } from './whole-prompt'

type TurnAnswer = Awaited<ReturnType<typeof answerTurn>> & { output?: unknown }

async function contextOf(run: Run, { context, sources = [] }: Setup): Promise<ModelMessage[]> {
  const numbers = await sourcesOf(run)
  const listed = sources.map((source) => {
    const { title, url, text } = source
    return `[${numbers.add(source)}] ${title}${url ? ` (${url})` : ''}${text ? `\n${text}` : ''}`
  })
  const heading = listed.length > 0 ? 'Sources. Cite each that you use by its number in brackets, as in [1].' : ''
  const text = joined([context, heading, ...listed])
  return text === '' ? [] : [notice(`Context for what follows, which the user has not seen:\n\n${text}`)]
}

/** `onText` gets the text so far, unless that has yet to pass a check. */
export async function askTurn(
  run: Run,
  body: InputBody,
  setup: Setup,
  onText: (text: string) => void,
): Promise<TurnAnswer> {
  const { agent } = run.services
  const output =
    agent.output ?? (body.output && (await import('../../agent/model/caller-schema')).callerSchema(body.output))
  const own = setup.settings ? { ...agent.settings, ...setup.settings } : agent.settings
  const limit = body.maxOutputTokens && Math.min(body.maxOutputTokens, own?.maxOutputTokens ?? Infinity)
  const asking = {
    instructions: joined([agent.instructions, setup.instructions, body.instructions]) || undefined,
    settings: limit ? { ...own, maxOutputTokens: limit } : own,
    tools: (await orStop(run, toolsOf(run))).offered,
    model: setup.model,
    output,
  }
  const before = await contextOf(run, setup)
  if (body.userInstructions) before.push({ role: 'user', content: body.userInstructions })
  const show = output || agent.beforeReply ? () => undefined : onText
  const ask = (after: ModelMessage[]): Promise<TurnAnswer> => answerTurn(run, asking, show, { before, after })
  return output ? fittingAnswer(run, output, ask, { mayBeCutOff: !agent.output }) : ask([])
}
