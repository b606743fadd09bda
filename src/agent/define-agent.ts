import { TurnkeepError } from '../errors'
import type { RunPlan } from '../record/head'
import type {
  Agent,
  AgentState,
  RunnableTool,
  Schedule,
  StepOptions,
  SubAgent,
  Tool,
  ToolOptions,
  Toolset,
} from './agent'
import { checkRequestOptions } from './forms/request-options'
import { timeZoneNamed } from './time-zone'
import { isProviderTool } from './tools/options'
import { isWorkflow, nameOfWorkflow } from './workflow'

const DEFAULT_TIMEOUT_SECONDS = 60
export const MAX_APPROVERS = 20
const MAX_DEPTH = 3
/** Marks what `defineAgent` gave, since an agent may have no option to be known by. */
const DEFINED = Symbol.for('turnkeep.agent')
/** Leaves a queue worker time for the rest of a turn within the function's own timeout. */
const MAX_TIMEOUT_SECONDS = 900

export function check(holds: boolean, problem: string): asserts holds {
  if (!holds) throw new TurnkeepError('invalid_agent', problem)
}

const isPositive = (value: number | undefined, max = Number.MAX_SAFE_INTEGER): boolean =>
  value === undefined || (typeof value === 'number' && value > 0 && value <= max)

/** Of zod or another Standard Schema, or from the AI SDK's `jsonSchema()`. */
const isSchema = (value: unknown): boolean =>
  typeof value === 'function' || ['~standard', 'jsonSchema'].some((name) => name in Object(value))

/** What is stored of a tool's or a step's options. */
export function planOf({ readOnly, replay = 'never', timeoutSeconds = DEFAULT_TIMEOUT_SECONDS }: StepOptions): RunPlan {
  return { replay: readOnly ? 'readOnly' : replay, timeoutMs: timeoutSeconds * 1000, attempts: 0 }
}

export function checkEffect(what: string, { readOnly, replay, timeoutSeconds }: StepOptions): void {
  check([undefined, true, false].includes(readOnly), `${what}: "readOnly" is true or false.`)
  check([undefined, 'never', 'safe'].includes(replay), `${what}: "replay" is 'never' or 'safe'.`)
  check(
    isPositive(timeoutSeconds, MAX_TIMEOUT_SECONDS),
    `${what}: "timeoutSeconds" is above 0 and at most ${MAX_TIMEOUT_SECONDS}. For longer work, return inProgress().`,
  )
}

function checkOptions(what: string, options: ToolOptions<never>): void {
  const { approvers, selfApproval, approvalsNeeded = 1, approvalThread, approvalSummary } = options
  const isText = (value: unknown): boolean => ['undefined', 'string', 'function'].includes(typeof value)
  check(isPositive(options.approvalTimeoutSeconds), `${what}: "approvalTimeoutSeconds" is a number above 0.`)
  check(
    approvers === undefined || typeof approvers === 'function' || Array.isArray(approvers),
    `${what}: "approvers" is a list of ids, or a function that gives one.`,
  )
  check([undefined, true, false].includes(selfApproval), `${what}: "selfApproval" is true or false.`)
  check(
    Number.isInteger(approvalsNeeded) && isPositive(approvalsNeeded, MAX_APPROVERS),
    `${what}: "approvalsNeeded" is a whole number from 1 to ${MAX_APPROVERS}.`,
  )
  check(isText(approvalThread), `${what}: "approvalThread" is a thread id, or a function that gives one.`)
  check(isText(approvalSummary), `${what}: "approvalSummary" is a function that gives a sentence.`)
  check([undefined, true, false].includes(options.repeatable), `${what}: "repeatable" is true or false.`)
  if (options.onceKey !== undefined) {
    check(
      typeof options.onceKey === 'function',
      `${what}: "onceKey" is a function that names the act, given the input.`,
    )
    check(!options.readOnly, `${what}: a "readOnly" tool has no act for "onceKey" to name. Remove one of them.`)
  }
  checkRequestOptions(what, options)
  checkEffect(what, options)
}

function checkTool(name: string, tool: RunnableTool): void {
  const what = `Tool "${name}"`
  check(/^[\w-]{1,64}$/.test(name), `${what}: models take names of up to 64 letters, digits, "_" and "-".`)
  const complete = typeof tool?.execute === 'function' && !!tool.inputSchema
  check(complete || isProviderTool(tool), `${what} needs "inputSchema" and "execute".`)
  checkOptions(what, tool)
}

function checkAttachments(option: Agent['attachments'] = false): void {
  const shape = '"attachments" is true, false or { maxBytes, maxFiles, mediaTypes }.'
  if (typeof option === 'boolean') return
  check(typeof option === 'object' && option !== null, shape)
  const { maxBytes, maxFiles = 1, mediaTypes = [], ...unknown } = option
  check(Object.keys(unknown).length === 0, shape)
  check(isPositive(maxBytes, 100 * 2 ** 20), '"attachments.maxBytes" is a number above 0, and at most 100 MB.')
  check(
    Number.isInteger(maxFiles) && isPositive(maxFiles, 100),
    '"attachments.maxFiles" is a whole number from 1 to 100.',
  )
  check(
    Array.isArray(mediaTypes) && mediaTypes.every((type) => /^\s*[\w.+*-]+\/[\w.+*-]+\s*$/.test(String(type))),
    '"attachments.mediaTypes" is a list of types such as "image/*" and "application/pdf".',
  )
}

function checkToolset(name: string, toolset: Toolset): void {
  check(typeof toolset?.list === 'function', `Toolset "${name}" must be made with mcp({ url }).`)
  for (const [toolName, options] of Object.entries(toolset.tools)) {
    if (options === false) continue
    const what = `Tool "${toolName}" of toolset "${name}"`
    check(typeof options === 'object' && options !== null, `${what} takes an object of options, or false.`)
    checkOptions(what, options)
  }
}

function checkSchedule(name: string, schedule: Schedule): void {
  check(typeof schedule?.run === 'function', `Schedule "${name}" needs "cron" and a function "run".`)
  // Ignored, it would leave the schedule on UTC.
  const zone = Object.keys(schedule).find((key) => key !== 'timeZone' && /^(time_?zone|tz|zone)$/i.test(key))
  check(zone === undefined, `Schedule "${name}": "${zone}" is not an option. Write "timeZone".`)
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- only an agent with schedules loads the parser
  const { Calendar } = require('./calendar') as typeof import('./calendar')
  new Calendar(name, schedule)
}

function checkWorkflows(agent: Pick<Agent, 'workflows' | 'tools'>): void {
  for (const [name, one] of Object.entries(agent.workflows ?? {})) {
    const what = `Workflow "${name}"`
    check(isWorkflow(one) && isSchema(one.inputSchema), `${what} must be made with workflow({ inputSchema, run }).`)
    check(Number.isInteger(one.version ?? 1) && isPositive(one.version), `${what}: "version" is a whole number from 1.`)
  }
  for (const [name, tool] of Object.entries(agent.tools ?? {})) {
    if (!isWorkflow(tool)) continue
    check(nameOfWorkflow(agent, tool) !== undefined, `Tool "${name}" is a workflow, so list it in "workflows" too.`)
    check(!(tool as ToolOptions).readOnly, `Tool "${name}" begins a task, so it cannot be "readOnly".`)
  }
}

function checkDepth({ agents = {} }: Pick<Agent, 'agents'>, path: string[] = []): void {
  check(path.length <= MAX_DEPTH, `Sub-agents go ${MAX_DEPTH} deep at most, and "${path.join(' > ')}" is deeper.`)
  for (const [name, child] of Object.entries(agents)) checkDepth(child ?? {}, [...path, name])
}

function checkSubAgent(name: string, child: Agent, { tools = {} }: Pick<Agent, 'tools'>): void {
  const what = `Sub-agent "${name}"`
  check(/^[\w-]{1,64}$/.test(name), `${what}: models take names of up to 64 letters, digits, "_" and "-".`)
  check(!Object.hasOwn(tools, name), `${what} has the name of a tool. Rename one of them.`)
  const isDescribed = typeof child?.description === 'string' && child.description.trim() !== ''
  check(isDescribed, `${what} needs a "description", which tells the model when to use it.`)
  check(!child.schedules, `${what} cannot have "schedules". Move them to the app's own agent.`)
  check(!child.workflows, `${what} cannot have "workflows". Move them to the app's own agent.`)
  check(!child.serve, `${what} cannot have "serve". Move it to the app's own agent.`)
  check(!child.hosted, `${what} cannot be a hosted bot.`)
  checkEffect(what, child)
  defineAgent(child)
}

export function checkServe({ serve = [], hosted, name = '', description = '' }: Agent): void {
  const areKnown = Array.isArray(serve) && serve.every((protocol) => protocol === 'a2a' || protocol === 'mcp')
  check(areKnown, `"serve" is a list with 'a2a', 'mcp' or both.`)
  if (serve.length === 0) return
  check(!hosted, 'A hosted bot cannot have "serve", since it answers only the activities of a channel.')
  check(typeof name === 'string' && typeof description === 'string', '"name" and "description" are texts.')
}

/** A misspelt limit would be no limit. */
function checkBudget(budget: Agent['budget'] = {}): void {
  const names = ['tokensPerUserPerDay', 'tokensPerDay']
  const isLimit = ([name, tokens]: [string, number]): boolean => names.includes(name) && isPositive(tokens)
  const isSound = typeof budget === 'object' && budget !== null && Object.entries(budget).every(isLimit)
  check(isSound, `"budget" takes "${names.join('" and "')}", each a number above 0.`)
}

/** Checks an agent, so that a mistake shows at start-up and not in a conversation. */
export function defineAgent<State extends object = AgentState, Output = unknown>(
  agent: Agent<State, Output>,
): Agent<State, Output> {
  for (const [name, tool] of Object.entries(agent.tools ?? {})) checkTool(name, tool as RunnableTool)
  for (const [name, toolset] of Object.entries(agent.toolsets ?? {})) checkToolset(name, toolset)
  for (const [name, handler] of Object.entries(agent.commands ?? {})) {
    check(/^\S+$/.test(name) && typeof handler === 'function', `Command "${name}" must be one word, with a function.`)
  }
  for (const [name, type] of Object.entries(agent.types ?? {})) {
    const complete = [type?.is, type?.encode, type?.decode].every((part) => typeof part === 'function')
    check(complete, `Type "${name}" needs "is", "encode" and "decode".`)
  }
  check(typeof agent.model !== 'string', '"model" is an AI SDK model. To choose one by name, set MODEL_NAME.')
  const { fallbackModels = [] } = agent
  const areModels = Array.isArray(fallbackModels) && fallbackModels.every((one) => typeof one?.doStream === 'function')
  check(areModels, '"fallbackModels" is a list of AI SDK models, and not of their names.')
  check([undefined, 'queue', 'interrupt'].includes(agent.whenBusy), `"whenBusy" is 'queue' or 'interrupt'.`)
  for (const name of ['beforeTurn', 'beforeTool', 'beforeReply', 'afterTurn'] as const) {
    check(agent[name] === undefined || typeof agent[name] === 'function', `"${name}" is a function.`)
  }
  check(agent.output === undefined || isSchema(agent.output), '"output" is a schema, such as z.object({ ... }).')
  const { requiredSettings = [] } = agent
  const areNames = Array.isArray(requiredSettings) && requiredSettings.every((name) => /^[\w.:-]+$/.test(name))
  check(areNames, `"requiredSettings" is a list of names, such as ['PAYMENTS_URL'].`)
  check([undefined, true, false].includes(agent.memory), '"memory" is true or false.')
  const isZone = !agent.timeZone || timeZoneNamed(agent.timeZone) !== undefined
  check(isZone, `"timeZone" is an IANA name, such as 'Europe/Oslo'.`)
  const { version = '' } = agent
  check(typeof version === 'string' && version.length <= 100, '"version" is a text of up to 100 characters.')
  checkServe(agent as Agent)
  checkBudget(agent.budget)
  checkAttachments(agent.attachments)
  check(isPositive(agent.maxSteps), '"maxSteps" is a number above 0.')
  check(isPositive(agent.contextTokens), '"contextTokens" is a number above 0.')
  for (const [name, schedule] of Object.entries(agent.schedules ?? {})) checkSchedule(name, schedule)
  checkWorkflows(agent as Agent)
  checkDepth(agent)
  for (const [name, child] of Object.entries(agent.agents ?? {})) checkSubAgent(name, child as Agent, agent as Agent)
  Reflect.defineProperty(agent, DEFINED, { value: true })
  return agent
}

/** Whether a module's export is an agent: one that went through `defineAgent`, or a plain object with an agent's parts. */
export function isAgent(exported: unknown): exported is Agent {
  const parts = [DEFINED, 'instructions', 'tools', 'toolsets', 'commands', 'onMessage', 'model', 'hosted', 'workflows']
  return typeof exported === 'object' && exported !== null && parts.some((part) => part in exported)
}

/** The agent's own, and those of its sub-agents. */
export function requiredSettingsOf({ requiredSettings = [], agents = {} }: SubAgent | Agent): string[] {
  return [...new Set([...requiredSettings, ...Object.values(agents).flatMap(requiredSettingsOf)])]
}

/** Gives `execute` the type of the schema's output. */
export function tool<Input, State = AgentState>(definition: Tool<Input, State>): Tool<Input, State> {
  return definition
}
