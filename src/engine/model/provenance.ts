// Where a step's answer came from.
import type { RunnableTool } from '../../agent/agent'
import { schemaOf } from '../../agent/tools/input'
import { isProviderTool } from '../../agent/tools/options'
import { digest } from '../../record/names'
import type { Provenance } from '../../record/views'
import { setupsOf, type OfferedTool } from '../../threads/setups'
import { sourcesOf } from '../replies/sources'
import type { Run } from '../run/run'
import { toolsOf } from '../tools/turn-tools'

const schemas = new WeakMap<object, unknown>()

async function describe([name, tool]: [string, RunnableTool]): Promise<OfferedTool> {
  if (isProviderTool(tool)) return { name }
  if (!schemas.has(tool)) schemas.set(tool, await (await schemaOf(tool)).jsonSchema)
  const from = tool.toolsetTool === undefined ? undefined : (JSON.parse(tool.toolsetTool) as OfferedTool['from'])
  return {
    name,
    description: tool.description,
    inputSchema: schemas.get(tool),
    readOnly: tool.readOnly || undefined,
    from,
  }
}

/** `added` are the instructions for this turn alone. They may be about a person, so only their hash is kept. */
export async function provenanceOf(run: Run, model: string | undefined, added: string): Promise<Provenance> {
  const { agent, records } = run.services
  const tools = await Promise.all(Object.entries((await toolsOf(run)).offered).map(describe))
  const sources = (await sourcesOf(run)).list.map(({ title }) => title)
  return {
    model,
    setup: setupsOf(records).note({ instructions: agent.instructions, tools }),
    ...(added !== '' && { addedInstructions: digest(added, 12, 'base64url') }),
    ...(sources.length > 0 && { sources }),
  }
}
