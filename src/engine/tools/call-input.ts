// Checks a call's input against its tool: when the model makes the call, and again after the call has waited.
import type { ModelMessage } from 'ai'
import type { Agent, ApprovalContext, RunnableTool } from '../../agent/agent'
import { planOf } from '../../agent/define-agent'
import type { ModelAnswer } from '../../agent/model/ports'
import { parseInput, steadyPartOf, storedCall, type CallSource } from '../../agent/tools/input'
import { recheckInput } from '../../agent/tools/recheck-input'
import { type Obstacle, type Plan, type Refused } from '../../protocol/calls/gate'
import { isDismissed } from '../../protocol/children/thread-messages'
import { activeTurn } from '../../protocol/draft'
import { callsToReport } from '../../record/calls'
import type { Call, CallPlan, Head, ModelCall } from '../../record/head'
import { digest, sortedJson } from '../../record/names'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { currentControls } from '../controls/in-turn'
import { modelViewOf } from '../model/conversation'
import type { Run } from '../run/run'
import { perCommit, turnContext, type ThreadScope } from '../run/turn-context'
import { toolFor, toolsOf, type TurnTools } from './turn-tools'

export interface CallToApprove {
  tool: RunnableTool
  /** What the tool would get. */
  value: unknown
  /** What the card shows. */
  input: unknown
  /** What the tool's schema was given, and so what an approver changes. */
  args: unknown
  /** Called only if one of the tool's options is a function. */
  context(): Promise<ApprovalContext>
}

export type ParsedCall = Pick<Plan, 'plan' | 'source'> & { toApprove: CallToApprove }

const sharedView = perCommit(({ thread }) => modelViewOf(thread))

/** The list is the caller's own. The messages in it are shared, and are never stored from this copy. */
export async function sharedMessages(run: Run): Promise<ModelMessage[]> {
  const { history, turn } = await sharedView(run)
  return [...history, ...turn]
}

/** The model's own id for the call, while it has one. */
export function toolCallIdOf(head: Head, { id }: Call): string {
  return callsToReport(head).find(({ executionId }) => executionId === id)?.callId ?? id
}

export const inputHashOf = async (tool: RunnableTool, args: unknown, input: unknown): Promise<string> =>
  digest(sortedJson(await steadyPartOf(tool, args, input)), 16, 'base64url')

/** Whether a function decides on approval, which may depend on what the call before it has done. */
function decidesByFunction(options: Pick<RunnableTool, 'needsApproval'> | false): boolean {
  return options && typeof options.needsApproval === 'function' && (options as RunnableTool).readOnly !== true
}

function hasSuchTool({
  tools = {},
  toolsets = {},
  agents = {},
}: Pick<Agent, 'tools' | 'toolsets' | 'agents'>): boolean {
  const all = [...Object.values(tools), ...Object.values(toolsets).flatMap((toolset) => Object.values(toolset.tools))]
  return (all as RunnableTool[]).some(decidesByFunction) || (Object.values(agents) as Agent[]).some(hasSuchTool)
}

/** Makes a plan for the ledger of a call that the model has just made. */
export async function parseCall(run: Run, call: ModelAnswer['calls'][number]): Promise<Refused | ParsedCall> {
  const { toolName, callId: toolCallId } = call
  if (isDismissed(run.thread.head)) return { refusal: forModel.CALL_AFTER_DISMISSAL }
  const [tools] = await Promise.all([toolsOf(run), currentControls(run)])
  const found = tools.find(toolName)
  if (!found) return { refusal: forModel.noSuchTool(Object.keys(tools.offered)) }
  if ('why' in found) return { refusal: found.why }
  const { tool } = found
  if (call.malformed) return { refusal: forModel.MALFORMED_CALL }
  if (call.large) return { refusal: forModel.callHasLargeNumber(call.large) }
  const parsed = await parseInput(tool, call.input)
  if ('error' in parsed) return { refusal: forModel.invalidArguments(parsed.error) }

  const { value } = parsed
  const { input, unparsed, source } = await storedCall(tool, call.input, value)
  const { input: asked, modelSteps } = activeTurn(run.thread)
  const { agents = {} } = run.services.agent
  const subAgent = Object.hasOwn(agents, toolName) ? (agents[toolName] as Agent) : undefined
  const context: CallToApprove['context'] = async () => {
    return { ...turnContext(run, asked.user), toolCallId, messages: await sharedMessages(run) }
  }
  const common = {
    ...{ toolName, displayName: tool.title, requestedBy: asked.user, ...planOf(tool), unparsed },
    inputHash: await inputHashOf(tool, call.input, input),
    modelStep: modelSteps + 1,
    serial: (subAgent ? hasSuchTool(subAgent) : decidesByFunction(tool)) || undefined,
  }
  const untimed = (common.replay === 'never' && tool.timeoutSeconds === undefined) || undefined
  const plan: CallPlan = subAgent
    ? { kind: 'child', ...common }
    : { kind: 'tool', ...common, untimed, toolsetTool: tool.toolsetTool }
  return { plan, source, toApprove: { tool, input, args: call.input, value, context } }
}

/** The call as this build's tool would take it, or why it cannot. */
export async function fitCall(
  scope: ThreadScope,
  call: ModelCall,
  tools: TurnTools,
  messages: () => Promise<ModelMessage[]>,
): Promise<CallToApprove | Obstacle> {
  const { thread } = scope
  const found = toolFor(tools, call)
  if ('why' in found) return found
  const { tool } = found
  const { unparsed, source: kept } = call
  const input = await thread.items.load(call.input)
  const source = kept && ((await thread.items.load(kept)) as CallSource)
  const parsed = await recheckInput(tool, { input, unparsed, source })
  if ('error' in parsed) {
    return {
      why: forPeople.inputMisfits(parsed.error),
      forUser: forPeople.inputMisfits(parsed.forUser ?? parsed.error),
    }
  }
  const context: CallToApprove['context'] = async () => ({
    ...turnContext(scope, call.requestedBy),
    ...{ toolCallId: toolCallIdOf(thread.head, call), messages: await messages() },
  })
  return { tool, input, args: source?.args ?? input, value: parsed.value, context }
}
