// Checks the calls in a model's answer, and makes of each a plan for the ledger or a refusal.
import type { Agent, RunnableTool } from '../../agent/agent'
import { planOf } from '../../agent/define-agent'
import type { ModelAnswer } from '../../agent/model/ports'
import { parseInput, steadyPartOf, storedCall } from '../../agent/tools/input'
import { effectOf } from '../../protocol/calls/effects'
import type { Intent, Plan, Refused } from '../../protocol/calls/gate'
import { repeatOf, type EarlierCalls } from '../../protocol/calls/repeats'
import { isDismissed } from '../../protocol/children/thread-messages'
import { activeTurn } from '../../protocol/draft'
import type { Call, CallPlan } from '../../record/head'
import { digest, sortedJson } from '../../record/names'
import { servesTask } from '../../record/tasks'
import { rootIdOf, type Thread } from '../../record/thread'
import * as forModel from '../../words/for-model'
import { currentControls } from '../controls/in-turn'
import type { Run } from '../run/run'
import { turnContext } from '../run/turn-context'
import type { CallToApprove } from './approval-request'
import { checked, judge, onceOf, sharedRelatives } from './gate'
import { sharedMessages } from './shared-view'
import { callsOfTurn } from './turn-calls'
import { toolsOf } from './turn-tools'

type AskedCall = ModelAnswer['calls'][number]
type Parsed = Omit<Plan, 'verdict'> & { repeatable: boolean; toApprove: CallToApprove }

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

async function parse(run: Run, call: AskedCall): Promise<Refused | Parsed> {
  const { toolName, callId: toolCallId } = call
  if (isDismissed(run.thread.head)) return { refusal: forModel.CALL_AFTER_DISMISSAL }
  const [tools] = await Promise.all([toolsOf(run), currentControls(run)])
  const found = tools.find(toolName)
  if (!('tool' in found)) return { refusal: found.why ?? forModel.noSuchTool(Object.keys(tools.offered)) }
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
  const once = await onceOf(toolName, tool, value)
  const context: CallToApprove['context'] = async () => {
    return { ...turnContext(run, asked.user), toolCallId, messages: await sharedMessages(run.thread) }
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
    : { kind: 'tool', ...common, untimed, toolsetTool: tool.toolsetTool, once: once ? { id: once } : undefined }
  return {
    plan,
    input,
    source,
    repeatable: tool.repeatable === true,
    toApprove: { tool, input, args: call.input, value, context },
  }
}

/** A request that another branch has open cannot be answered from this one, so only what has begun there counts.
 * One that another task of the conversation has open stays with its approvers. */
function openCallsIn(own: Thread, other: Thread): Call[] {
  const countsAll = rootIdOf(other) === rootIdOf(own) || servesTask(own.head)
  return other.head.ledger.open.filter((call) => countsAll || effectOf(call) !== 'nothing')
}

async function earlierCalls(run: Run): Promise<Omit<EarlierCalls, 'siblings'>> {
  const { thread } = run
  const [ofTurn, relatives] = await Promise.all([callsOfTurn(run), sharedRelatives(run)])
  const open = [thread, ...relatives].flatMap((one) => openCallsIn(thread, one))
  return { ofTurn, open, warnedOf: activeTurn(thread).warnedOf ?? [] }
}

async function admit(run: Run, parsed: Parsed, siblings: CallPlan[]): Promise<Refused | Plan> {
  const { input, source, repeatable, toApprove } = parsed
  const plan = { ...parsed.plan }
  if (plan.replay !== 'readOnly') {
    const repeat = repeatOf({ ...plan, repeatable }, { ...(await earlierCalls(run)), siblings })
    if (repeat.verdict === 'refuse') return { refusal: repeat.why, warnsOf: repeat.warnsOf }
    if (repeat.verdict === 'ask') plan.insisted = true
    if (plan.kind === 'tool') plan.key = repeat.key
  }
  return { plan, input, source, verdict: await judge(run, plan, toApprove) }
}

export async function planCalls(run: Run, calls: AskedCall[]): Promise<Intent[]> {
  const refuse = (why: string): Refused => ({ refusal: forModel.notRunBecause(why) })
  const parsed = await Promise.all(calls.map((call) => checked(run, () => parse(run, call), refuse)))
  return Promise.all(
    parsed.map(async (one, index) => {
      const siblings = parsed.slice(0, index).flatMap((other) => ('plan' in other ? other.plan : []))
      const planned = 'refusal' in one ? one : await checked(run, () => admit(run, one, siblings), refuse)
      const { callId, toolName, input: sent } = calls[index] as AskedCall
      return { callId, toolName, sent, ...planned }
    }),
  )
}
