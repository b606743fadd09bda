import type { Tool as AiTool } from 'ai'
import { TurnkeepError } from '../errors'
import type { Agent, AgentState, Tool } from './agent'

export const DEFAULT_TIMEOUT_SECONDS = 60
/** Leaves a queue worker time for the rest of a turn within the function's own timeout. */
const MAX_TIMEOUT_SECONDS = 900

/** A tool of ours or of the AI SDK, as the engine calls it. */
export type RunnableTool = Tool & Pick<AiTool<unknown, unknown>, 'toModelOutput'>

export function toolNamed({ tools = {} }: Agent, name: string): RunnableTool | undefined {
  return Object.hasOwn(tools, name) ? (tools[name] as RunnableTool) : undefined
}

function check(holds: boolean, problem: string): void {
  if (!holds) throw new TurnkeepError('invalid_agent', problem)
}

const isPositive = (value: number | undefined, max = Number.MAX_SAFE_INTEGER): boolean =>
  value === undefined || (typeof value === 'number' && value > 0 && value <= max)

export function checkEffect(what: string, { replay, timeoutSeconds }: Pick<Tool, 'replay' | 'timeoutSeconds'>): void {
  check([undefined, 'never', 'safe'].includes(replay), `${what}: "replay" is 'never' or 'safe'.`)
  check(
    isPositive(timeoutSeconds, MAX_TIMEOUT_SECONDS),
    `${what}: "timeoutSeconds" is above 0 and at most ${MAX_TIMEOUT_SECONDS}. For longer work, return inProgress().`,
  )
}

function checkTool(name: string, tool: RunnableTool): void {
  const what = `Tool "${name}"`
  check(/^[\w-]{1,64}$/.test(name), `${what}: models take names of up to 64 letters, digits, "_" and "-".`)
  check(typeof tool?.execute === 'function' && !!tool.inputSchema, `${what} needs "inputSchema" and "execute".`)
  check(isPositive(tool.approvalTimeoutSeconds), `${what}: "approvalTimeoutSeconds" is a number above 0.`)
  check(
    tool.approvers === undefined || typeof tool.approvers === 'function' || Array.isArray(tool.approvers),
    `${what}: "approvers" is a list of ids, or a function that gives one.`,
  )
  checkEffect(what, tool)
}

/** Checks an agent, so that a mistake shows at start-up and not in a conversation. */
export function defineAgent<State extends object = AgentState>(agent: Agent<State>): Agent<State> {
  for (const [name, tool] of Object.entries(agent.tools ?? {})) checkTool(name, tool as RunnableTool)
  for (const [name, handler] of Object.entries(agent.commands ?? {})) {
    check(/^\S+$/.test(name) && typeof handler === 'function', `Command "${name}" must be one word, with a function.`)
  }
  for (const [name, type] of Object.entries(agent.types ?? {})) {
    const complete = [type?.is, type?.encode, type?.decode].every((part) => typeof part === 'function')
    check(complete, `Type "${name}" needs "is", "encode" and "decode".`)
  }
  check(typeof agent.model !== 'string', '"model" is an AI SDK model. To choose one by name, set MODEL_NAME.')
  check(isPositive(agent.maxSteps), '"maxSteps" is a number above 0.')
  check(isPositive(agent.contextTokens), '"contextTokens" is a number above 0.')
  return agent
}

/** Gives `execute` the type of the schema's output. */
export function tool<Input, State = AgentState>(definition: Tool<Input, State>): Tool<Input, State> {
  return definition
}
