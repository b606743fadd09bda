// The forms and editable approvals that no card can show, as far as that can be known before any has been asked for.
import { relative } from 'node:path'
import type { FlexibleSchema } from 'ai'
import type { Agent, RunnableTool } from '../../agent/agent'
import { fieldsOfSchema } from '../../agent/forms/check-values'
import { ownJsonSchemaOf } from '../../agent/forms/fields'
import { hasCode, messageOf } from '../../errors'
import { knownForms } from './known-forms'

type Card = [what: string, schema: FlexibleSchema, only?: readonly string[]]

function editableCards({ tools = {}, agents = {} }: Agent, above = ''): Card[] {
  return [
    ...Object.entries(tools as Record<string, RunnableTool>).flatMap(([name, tool]): Card[] =>
      tool.approvalEditable
        ? [[`${above}Tool "${name}", "approvalEditable"`, tool.inputSchema, tool.approvalEditable]]
        : [],
    ),
    ...Object.entries(agents).flatMap(([name, child]) =>
      editableCards(child as Agent, `${above}Sub-agent "${name}": `),
    ),
  ]
}

async function faultOf(...card: Card): Promise<string[]> {
  try {
    // A list of choices that is empty now may be filled by the time it is asked for.
    if (!/"not":\{\}|"enum":\[\]/.test(JSON.stringify(ownJsonSchemaOf(card[1]) ?? {}))) await fieldsOfSchema(...card)
    return []
  } catch (error) {
    return hasCode(error, 'invalid_form') ? [messageOf(error)] : []
  }
}

export async function formFaults(agent: Agent, agentModule: string): Promise<string[]> {
  const forms = agent.workflows ? await knownForms(agentModule) : []
  const cards = forms.map(({ name, file, line, schema }): Card => [
    `Form "${name}" (${relative('', file)}:${line})`,
    schema,
  ])
  return (await Promise.all([...editableCards(agent), ...cards].map((card) => faultOf(...card)))).flat()
}
