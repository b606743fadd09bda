// The one place that says which tools a turn has. What the model is offered, and what may run, both come from here.
import type { RunnableTool } from '../../agent/agent'
import { faultOf, isProviderTool } from '../../agent/tools/options'
import { plainObstacle, type Obstacle } from '../../protocol/calls/gate'
import { PENDING_TOOLS, pendingOf } from '../../protocol/calls/pending'
import { activeTurn } from '../../protocol/draft'
import { TypeNotRegisteredError } from '../../record/errors'
import type { ModelCall } from '../../record/head'
import type { User } from '../../record/views'
import { StorageServiceError } from '../../storage/errors'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { isActiveAbove, setupOf } from '../hooks/before-turn'
import { memoryTools } from '../people/memory'
import type { Run } from '../run/run'
import { perTurn, type ThreadScope } from '../run/turn-context'

/** OpenAI's service refuses a request with more. */
const MAX_TOOLS = 128
/** How long a turn waits for a toolset's server. A request has only a few seconds in all. */
const WAIT_MS = { inRequest: 3000, inWorker: 8000 }

const DISABLED: Obstacle = {
  why: forModel.TOOL_TURNED_OFF,
  forUser: forPeople.TOOL_TURNED_OFF,
}

export interface TurnTools {
  /** The tools that the model is offered. */
  offered: Record<string, RunnableTool>
  /** The tool that a call may run, or why it may not. Gives nothing if there is no such tool. */
  find(name: string): { tool: RunnableTool } | Obstacle | undefined
  /** There are none, because this build cannot read the state that an agent above shows its `beforeTurn`. */
  lacksType?: boolean
}

/** The tools that a turn of this user would have. */
export async function toolsFor(
  scope: ThreadScope,
  user: User | undefined,
  waitMs = WAIT_MS.inWorker,
): Promise<TurnTools> {
  const { agent, controls, log } = scope.services
  const catalogue = agent.toolsets && (await (await import('./toolsets')).withToolsets(scope, user, waitMs))
  const tools = catalogue?.tools ?? new Map(Object.entries(agent.tools ?? {}) as [string, RunnableTool][])
  const subAgents = agent.agents ? (await import('../../agent/sub-agents')).subAgentTools(agent) : []
  for (const [name, tool] of [...subAgents, ...memoryTools(scope, user)]) tools.set(name, tool)

  // They can be called for as long as a call of them is open, though the model is offered them only while they are of use.
  const { head } = scope.thread
  const hasPending = pendingOf(head, user).length > 0
  const isCalled = head.ledger.open.some(({ toolName }) => PENDING_TOOLS.includes(toolName))
  const builtIn = hasPending || isCalled ? (await import('./pending-tools')).pendingTools(scope) : {}
  for (const [name, tool] of Object.entries(builtIn)) if (!tools.has(name)) tools.set(name, tool)

  // A sub-agent that is turned off takes its tools with it.
  const above = scope.thread.head.parent?.path ?? []
  const isDisabled = (name: string): boolean => [...above, name].some((one) => controls.isDisabled(one))
  // A provider would run its own tool, whatever was wrong with its options and though it is turned off.
  const listed = [...tools].filter(
    ([name, tool]) =>
      !catalogue?.unlisted.has(name) && !(isProviderTool(tool) && (faultOf(name, tool) || isDisabled(name))),
  )
  const offered = listed.filter(([, { toolsetTool }], index) => index < MAX_TOOLS || toolsetTool === undefined)
  if (offered.length < listed.length) log('warn', 'toolset.tooManyTools', { leftOut: listed.length - offered.length })

  return {
    offered: Object.fromEntries(offered),
    find(name) {
      const tool = tools.get(name)
      const absence = tool ? undefined : catalogue?.whyAbsent(name)
      if (!tool) return absence === undefined ? undefined : plainObstacle(absence)
      if (isDisabled(name)) return DISABLED
      const why = faultOf(name, tool) ?? (typeof tool.execute === 'function' ? undefined : forModel.TOOL_CANNOT_RUN)
      return why === undefined ? { tool } : { why }
    },
  }
}

/** Gives the tools that `beforeTurn` leaves. If it throws there are none, and the model's step then fails the turn. */
async function activeToolsOf(run: Run, user: User | undefined): Promise<TurnTools> {
  let why = forPeople.OBSTACLES.notActive
  let lacksType = false
  const setup = isActiveAbove(run).then((isActive) => (isActive ? setupOf(run) : { activeTools: [] }))
  const { activeTools } = await setup.catch((error: unknown) => {
    if (error instanceof StorageServiceError) throw error
    lacksType = error instanceof TypeNotRegisteredError
    why = forPeople.OBSTACLES.checkFailed
    return { activeTools: [] }
  })
  const tools = await toolsFor(run, user, run.deadline.inRequest ? WAIT_MS.inRequest : WAIT_MS.inWorker)
  if (!activeTools) return tools
  // Whoever can ask for something must be able to take it back.
  const builtIn = PENDING_TOOLS.filter((name) => activeTools.length > 0 && !run.services.agent.tools?.[name])
  const active = new Set<string | undefined>([...activeTools, ...builtIn])
  const isActive = (name: string): boolean => {
    const found = tools.find(name)
    const origin = found && 'tool' in found ? found.tool.toolsetTool : undefined
    return active.has(name) || (origin !== undefined && active.has((JSON.parse(origin) as string[])[0]))
  }
  return {
    offered: Object.fromEntries(Object.entries(tools.offered).filter(([name]) => isActive(name))),
    find: (name) => (isActive(name) ? tools.find(name) : plainObstacle(why)),
    lacksType,
  }
}

/** The running turn's tools. They are found once by each worker that has a part in it. */
export const toolsOf = perTurn((run) => activeToolsOf(run, activeTurn(run.thread).input.user))

/** The tool that a stored call was made for, if this build still has it. */
export function toolFor(tools: TurnTools, call: ModelCall): { tool: RunnableTool } | Obstacle {
  const found = tools.find(call.toolName) ?? plainObstacle(forPeople.OBSTACLES.toolRemoved)
  if ('why' in found) return found
  const isSame = call.kind === 'child' || call.toolsetTool === undefined || call.toolsetTool === found.tool.toolsetTool
  return isSame ? found : plainObstacle(forPeople.OBSTACLES.toolReplaced)
}
