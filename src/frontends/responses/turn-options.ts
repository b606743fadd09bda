// What a request may ask of the model's answer, and what the response then says was used.
import type { Agent } from '../../agent/agent'
import { clientNamed } from '../../agent/time-zone'
import type { Content } from '../../engine/door/door'
import type { UserApp } from '../../http/app'
import { invalid, unsupported } from './errors'
import type { ResponsesRequest } from './request'
import type { StoredRequest } from './response'

export const modelName = ({ agent, settings }: UserApp): string =>
  agent.model?.modelId ?? settings.modelName ?? 'turnkeep'

async function outputOf({ text }: ResponsesRequest, agent: Agent): Promise<Content['output']> {
  const format = text?.format
  if (!format || format.type === 'text') return undefined
  if (agent.hosted ?? agent.onMessage) throw unsupported('text.format', "This agent's own code writes its answers.")
  if (agent.output) throw unsupported('text.format', 'This agent has a schema of its own for its answers.')
  if (format.type === 'json_object') return { type: 'object' }
  const { problemWith, withNumericBounds } = await import('../../agent/model/caller-schema')
  const schema = withNumericBounds(format.schema)
  const problem = problemWith(schema)
  if (problem) throw invalid('text.format.schema', `cannot be checked. ${problem}`)
  return schema
}

export async function turnOptions(
  request: ResponsesRequest,
  { agent, settings }: UserApp,
): Promise<{ asked: Pick<Content, 'maxOutputTokens' | 'output' | 'client'>; used: StoredRequest['used'] }> {
  const {
    temperature,
    topP,
    reasoning: effort = settings.modelReasoningEffort,
    maxOutputTokens = Infinity,
  } = agent.settings ?? {}
  const limit = Math.min(request.max_output_tokens ?? Infinity, maxOutputTokens)
  const output = await outputOf(request, agent)
  const used = {
    ...{ temperature, top_p: topP, max_output_tokens: limit === Infinity ? undefined : limit },
    reasoning: effort && effort !== 'provider-default' ? { effort } : undefined,
    text: output && { format: request.text?.format },
  }
  const known = Object.entries(used).filter(([, value]) => value !== undefined)
  return {
    asked: { maxOutputTokens: request.max_output_tokens ?? undefined, output, client: clientNamed(request) },
    used: known.length > 0 ? Object.fromEntries(known) : undefined,
  }
}
