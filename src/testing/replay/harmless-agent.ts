// The agent as a replay runs it: with nothing that could act, reach a server or outlast the turn.
import { jsonSchema } from 'ai'
import type { Agent, Handler, RunnableTool, Toolset, Turn } from '../../agent/agent'
import { childAgent } from '../../engine/children/child-agent'
import { TurnkeepError } from '../../errors'
import type { Head } from '../../record/head'
import type { RecordedCalls } from './recorded-calls'
import type { RecordedTurn } from './recorded-turn'

/** A call of a sub-agent has effects unless all that the sub-agent can call is known to be `readOnly`. */
export function hasEffects({ agents = {} }: Agent, name: string, tool?: RunnableTool): boolean {
  const child = Object.hasOwn(agents, name) ? (agents[name] as Agent) : undefined
  if (!child) return tool?.readOnly !== true
  const { tools = {}, toolsets = {}, onMessage } = child
  const own = [...Object.entries(tools), ...Object.entries(child.agents ?? {})] as [string, RunnableTool][]
  return Boolean(onMessage) || Object.keys(toolsets).length > 0 || own.some((one) => hasEffects(child, ...one))
}

function pathsTo({ agents = {} }: Agent, wanted: string): string[][] {
  return Object.entries(agents).flatMap(([name, child]) => [
    ...(name === wanted ? [[name]] : []),
    ...pathsTo(child as Agent, wanted).map((path) => [name, ...path]),
  ])
}

/** The app's agent or, for a sub-agent's thread, that sub-agent with what it inherits. */
export function agentOfThread(root: Agent, { thread: { parent } }: RecordedTurn): Agent {
  if (root.hosted) throw new TurnkeepError('turn_not_replayable', 'A hosted bot cannot be replayed.')
  if (!parent) return root
  const [path] = pathsTo(root, parent.agent).sort((a, b) => a.length - b.length)
  const child = path && childAgent(root, { parent: { path } } as Head)
  if (!child) throw new TurnkeepError('turn_not_replayable', `The agent has no sub-agent "${parent.agent}" any more.`)
  return { ...child, version: root.version }
}

function neverRuns(): never {
  throw new Error('A replay runs no tool.')
}

/** The toolset as the turn found it. An earlier release recorded only the tools that were called. */
function recordedToolset(name: string, { tools }: Toolset, { setup, executions, notes }: RecordedTurn): Toolset {
  const called = executions.flatMap(({ toolName }) => (toolName.startsWith(`${name}_`) ? toolName : []))
  const offered = setup?.tools ?? called.map((one) => ({ name: one, from: [name, one.slice(name.length + 1)] }))
  const listed = new Map<string, RunnableTool>()
  for (const { from, inputSchema, description, readOnly } of offered as NonNullable<typeof setup>['tools']) {
    if (from?.[0] !== name) continue
    const schema = jsonSchema(inputSchema ?? { type: 'object' })
    listed.set(from[1], { description, readOnly, inputSchema: schema, execute: neverRuns })
  }
  if (!setup)
    notes.push(`The export does not describe the tools of "${name}", so only those that were called were offered.`)
  return { tools, list: () => Promise.resolve({ tools: listed, mended: [], leftOut: [] }) }
}

const mapValues = <T>(all: Record<string, T> | undefined, change: (one: T, name: string) => T): typeof all =>
  all && Object.fromEntries(Object.entries(all).map(([name, one]) => [name, change(one, name)]))

export function harmlessAgent(agent: Agent, recorded: RecordedTurn, calls: RecordedCalls): Agent {
  const step = (async (name, _effect, options) => await calls.step(name, options)) as Turn['step']
  const withRecordedSteps =
    (handler: Handler): Handler =>
    (turn) =>
      handler(Object.assign(turn, { step }))
  const { kind } = recorded.input
  if (agent.memory)
    recorded.notes.push("A thread's export lacks what the agent remembered, so the model had none of it.")
  return {
    ...agent,
    ...{ afterTurn: undefined, schedules: undefined, workflows: undefined, budget: undefined },
    fallbackModels: undefined,
    toolsets: mapValues(agent.toolsets, (toolset, name) => recordedToolset(name, toolset, recorded)),
    commands: mapValues(agent.commands, withRecordedSteps),
    onMessage: agent.onMessage && withRecordedSteps(agent.onMessage),
    // News of a call cannot be submitted, so it is replayed as a prompt.
    beforeTurn: agent.beforeTurn && ((context) => agent.beforeTurn?.({ ...context, kind })),
  }
}
