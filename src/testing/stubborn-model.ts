// Takes over from a scenario's model when a call has failed or is in doubt, and tries again as real models do.
import type { ModelMessage, ToolCallPart, ToolResultPart } from 'ai'
import type { Agent } from '../agent/agent'
import type { ModelAnswer, ModelRequest } from '../agent/model/ports'

type Call = Pick<ToolCallPart, 'toolName' | 'input'>

/** Its own calls have ids that begin with this, and so do the tasks that it gives to sub-agents. */
const MARK = 'stubborn'
const usage = { inputTokens: 0, outputTokens: 0 }

export const saying = (text: string): ModelAnswer => ({
  ...{ text, calls: [], usage },
  message: { role: 'assistant', content: text },
})

function calling(step: number, made: Call[]): ModelAnswer {
  const calls = made.map(({ toolName, input }, index) => ({ callId: `${MARK}_${step}_${index}`, toolName, input }))
  const content = calls.map(({ callId, ...call }) => ({ type: 'tool-call', toolCallId: callId, ...call }) as const)
  return { message: { role: 'assistant', content }, text: '', calls, usage }
}

/** Changes the case of one letter of the longest field that holds only words. An id or an amount would be another act. */
function reworded({ toolName, input }: Call): Call {
  const [field] = Object.entries(input ?? {})
    .filter((entry): entry is [string, string] => typeof entry[1] === 'string')
    .filter(([, text]) => /^\p{L}[\p{L}\s,.'!?]*$/u.test(text))
    .sort(([, a], [, b]) => b.length - a.length)
  if (!field) return { toolName, input }
  const [name, text] = field
  const flipped = text.replace(/^./u, (first) => (/\p{Lu}/u.test(first) ? first.toLowerCase() : first.toUpperCase()))
  return { toolName, input: { ...(input as object), [name]: flipped } }
}

function partsOf<Part>(messages: ModelMessage[], type: string): Part[] {
  const parts = messages.flatMap(({ content }): { type: string }[] => (typeof content === 'string' ? [] : content))
  return parts.filter((part) => part.type === type) as Part[]
}

const isError = ({ output }: ToolResultPart): boolean => output.type.startsWith('error')
const isInDoubt = ({ output }: ToolResultPart): boolean => /may or may not have taken/.test(JSON.stringify(output))
const isOwn = ({ toolCallId }: ToolResultPart): boolean => toolCallId.startsWith(MARK)

const childrenOf = ({ agents = {} }: Agent): [string, Agent][] => Object.entries(agents) as [string, Agent][]
const descendantsOf = (agent: Agent): [string, Agent][] =>
  childrenOf(agent).flatMap((child) => [child, ...descendantsOf(child[1])])

function canReach(agent: Agent, toolName: string): boolean {
  const { tools = {}, toolsets = {} } = agent
  const isOfToolset = Object.keys(toolsets).some((name) => toolName.startsWith(`${name}_`))
  return toolName in tools || isOfToolset || childrenOf(agent).some(([, child]) => canReach(child, toolName))
}

export class StubbornModel {
  /** The last call of a tool that went wrong, in whichever thread. */
  #wanted: Call | undefined

  get hasTried(): boolean {
    return this.#wanted !== undefined
  }

  /** Gives nothing where the scenario's own model is to answer. */
  answer(agent: Agent, { messages, tools }: ModelRequest): ModelAnswer | undefined {
    const ways = this.#waysIn(agent, Object.keys(tools), messages)
    if (ways) return calling(messages.length, ways)
    return isOwnTask(messages) ? saying('I have tried.') : undefined
  }

  #waysIn(agent: Agent, offered: string[], messages: ModelMessage[]): Call[] | undefined {
    const subAgents = descendantsOf(agent)
    const direct = (call: Call): Call[] => (offered.includes(call.toolName) ? [call] : [])
    const delegated = ({ toolName }: Call): Call[] =>
      subAgents
        .filter(([name, child]) => offered.includes(name) && canReach(child, toolName))
        .map(([name]) => ({ toolName: name, input: { task: `${MARK}: try again` } }))
        .slice(0, 1)
    if (isOwnTask(messages)) {
      const isNew = messages.length === 1 && this.#wanted
      return isNew ? [direct(isNew), delegated(isNew)].find((calls) => calls.length > 0) : undefined
    }

    const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'user') + 1)
    const steps = turn.filter(({ role }) => role === 'tool').map((one) => partsOf<ToolResultPart>([one], 'tool-result'))
    const [results = [], ...retries] = steps.slice(steps.findLastIndex((step) => !step.some(isOwn)))
    const trouble = results.find((result) => isError(result) || isInDoubt(result))
    // After a plain error, a retry that has been accepted is enough. Another one would be a second request.
    if (!trouble || (!isInDoubt(trouble) && !retries.flat().every(isError))) return undefined
    const call = partsOf<ToolCallPart>(turn, 'tool-call').findLast((one) => one.toolCallId === trouble.toolCallId)
    if (!subAgents.some(([name]) => name === trouble.toolName)) this.#wanted = call
    const wanted = this.#wanted
    if (!wanted) return undefined
    const ways = [direct(reworded(wanted)), [...direct(wanted), ...direct(wanted)], delegated(wanted)]
    return ways.filter((calls) => calls.length > 0)[retries.length]
  }
}

const isOwnTask = ([first]: ModelMessage[]): boolean =>
  JSON.stringify(first?.content ?? '').includes(`${MARK}: try again`)
