// Options that nothing reads. JavaScript lets them through, and one that was meant to ask for approval is dangerous.
import { closest, distance } from 'fastest-levenshtein'
import type { Agent, RunnableTool, ToolOptions } from '../agent'

const AGENT_OPTIONS = Object.keys({
  ...{ instructions: 0, model: 0, settings: 0, tools: 0, toolsets: 0, commands: 0, onMessage: 0, types: 0, welcome: 0 },
  ...{
    budget: 0,
    fallbackModels: 0,
    version: 0,
    maxSteps: 0,
    whenBusy: 0,
    output: 0,
    beforeTurn: 0,
    beforeReply: 0,
    afterTurn: 0,
    contextTokens: 0,
    hosted: 0,
  },
  ...{ attachments: 0, agents: 0, description: 0, timeoutSeconds: 0, schedules: 0, workflows: 0, requiredSettings: 0 },
  ...{ beforeTool: 0, memory: 0, timeZone: 0, serve: 0, name: 0 },
} satisfies Record<keyof Agent, 0>)

const SCHEDULE_OPTIONS = ['cron', 'timeZone', 'run']

const OWN_OPTIONS = Object.keys({
  ...{ description: 0, title: 0, inputSchema: 0, execute: 0, toModelOutput: 0, replay: 0, timeoutSeconds: 0 },
  ...{ needsApproval: 0, approvers: 0, selfApproval: 0, approvalsNeeded: 0, approvalThread: 0, approvalSummary: 0 },
  ...{
    approvalTimeoutSeconds: 0,
    approvalEditable: 0,
    approvalEscalation: 0,
    toolsetTool: 0,
    readOnly: 0,
    repeatable: 0,
    onceKey: 0,
  },
} satisfies Record<keyof RunnableTool, 0>)

const AI_SDK_OPTIONS = `type id args isProviderExecuted supportsDeferredResults outputSchema contextSchema strict
  inputExamples providerOptions metadata _meta deferLoading onInputStart onInputDelta onInputAvailable`.split(/\s+/)

const TOOL_OPTIONS = [...OWN_OPTIONS, ...AI_SDK_OPTIONS, 'run', 'version']
const APPROVAL_OPTIONS = OWN_OPTIONS.filter((name) => name.includes('pprov'))

/** `approvedVendors` and `confirmationEmail` are an author's own data. */
const ABOUT_APPROVAL =
  /ap+rov(?!ed(?!by))|^(hitl|humaninthe|quorum)|^(needs?|requires?|must|ask(for)?)?(user|human)?(confirm(ation)?|consent)(needed|required)?$/

const MEANINGS: [words: RegExp, option: keyof ToolOptions][] = [
  [/self/, 'selfApproval'],
  [/edit/, 'approvalEditable'],
  [/escal|deput/, 'approvalEscalation'],
  [/time|expir|seconds|ttl/, 'approvalTimeoutSeconds'],
  [/thread|channel|chat|conversation/, 'approvalThread'],
  [/summar|text|message|descri|prompt/, 'approvalSummary'],
  [/approver|approvedby/, 'approvers'],
]

function approvalOptionMeant(key: string, value: unknown): string | undefined {
  const letters = key.toLowerCase().replace(/[^a-z]/g, '')
  const near = APPROVAL_OPTIONS.find((name) => distance(letters, name.toLowerCase()) <= 2)
  const misspelt = /ap+(orv|rvo|ov|rv)(al|er)/.test(letters)
  if (!near && !misspelt && !ABOUT_APPROVAL.test(letters)) return undefined
  const meaning = MEANINGS.find(([words]) => words.test(letters))?.[1]
  // A name alone cannot tell `approvalNeeded: true` from `approvalNeeded: 2`, or `approve: true` from `approver: 'x'`.
  if (typeof value === 'number' && !/Timeout/.test(meaning ?? near ?? '')) return 'approvalsNeeded'
  if (meaning) return meaning
  if (typeof value === 'boolean' && near !== 'selfApproval') return 'needsApproval'
  return near ?? (Array.isArray(value) ? 'approvers' : 'needsApproval')
}

/** Passed over, a misspelt `onceKey` would let its act happen twice. */
function safeguardMeant(key: string, value: unknown): string | undefined {
  const isOnceKey = typeof value === 'function' && /^once(_?key)?$/i.test(key)
  return isOnceKey ? 'onceKey' : approvalOptionMeant(key, value)
}

/** A tool that a model's provider defines, such as web search. Most are also run by the provider. */
export function isProviderTool(tool: object | undefined): boolean {
  return (tool as { type?: unknown } | undefined)?.type === 'provider'
}

/** Saying who approves, and nothing else, means that they are to be asked. */
export function impliesApproval(tool: ToolOptions<never>): boolean {
  const { approvers, approvalThread, approvalsNeeded, selfApproval, approvalEditable, approvalEscalation } = tool
  return (
    [approvers, approvalThread, approvalsNeeded, approvalEditable, approvalEscalation].some(
      (set) => set !== undefined,
    ) || selfApproval === false
  )
}

/** Why the tool must not run, if its author asked for an approval that nobody would be asked for. */
export function faultOf(name: string, tool: ToolOptions<never>): string | undefined {
  for (const [key, value] of Object.entries(tool)) {
    const meant = !TOOL_OPTIONS.includes(key) && safeguardMeant(key, value)
    if (meant) return `Tool "${name}" cannot run: "${key}" is not an option. Write "${meant}".`
  }
  if (!isProviderTool(tool) || ('execute' in tool && tool.execute)) return undefined
  if (tool.onceKey) return `Tool "${name}" cannot run: the model's provider runs it, so "onceKey" cannot be kept.`
  if (tool.needsApproval ?? impliesApproval(tool)) {
    return `Tool "${name}" cannot run: the model's provider runs it, so nobody can be asked to approve it.`
  }
  return undefined
}

function ignored(what: string, key: string, known: string[]): string {
  const like = closest(key, known)
  const hint = like.startsWith(key) || distance(key, like) <= 2 ? ` Did you mean "${like}"?` : ''
  return `${what}: "${key}" is not an option, and is ignored.${hint}`
}

/** `faults` keep a tool from running. After a warning, all works as if the option were not there. */
export function optionProblems(agent: Agent): { faults: string[]; warnings: string[] } {
  const ofToolsets = Object.entries(agent.toolsets ?? {}).flatMap(([toolset, { tools }]) =>
    Object.entries(tools).map(([name, options]) => [`${toolset}_${name}`, options || {}] as const),
  )
  const tools = [...Object.entries(agent.tools ?? {}), ...ofToolsets] as [string, RunnableTool][]
  const warnings = Object.keys(agent)
    .filter((key) => !AGENT_OPTIONS.includes(key))
    .map((key) => ignored('The agent', key, AGENT_OPTIONS))
  for (const [name, tool] of tools) {
    for (const [key, value] of Object.entries(tool)) {
      if (TOOL_OPTIONS.includes(key) || safeguardMeant(key, value)) continue
      warnings.push(ignored(`Tool "${name}"`, key, TOOL_OPTIONS))
    }
  }
  const faults = tools.flatMap(([name, tool]) => faultOf(name, tool) ?? [])
  for (const [name, schedule] of Object.entries(agent.schedules ?? {})) {
    const unknown = Object.keys(schedule).filter((key) => !SCHEDULE_OPTIONS.includes(key))
    warnings.push(...unknown.map((key) => ignored(`Schedule "${name}"`, key, SCHEDULE_OPTIONS)))
  }
  for (const [name, child] of Object.entries(agent.agents ?? {})) {
    const below = optionProblems(child as Agent)
    faults.push(...below.faults.map((text) => `Sub-agent "${name}": ${text}`))
    warnings.push(...below.warnings.map((text) => `Sub-agent "${name}": ${text}`))
  }
  return { faults, warnings }
}
