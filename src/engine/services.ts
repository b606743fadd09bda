import type { Agent } from '../agent/agent'
import type { CallModel } from '../agent/model/ports'
import { memoryNames, needsOrigins } from '../agent/policy'
import { versionOf } from '../agent/version'
import { PENDING_TOOLS } from '../protocol/calls/pending'
import { REPORT_LEVELS, type Report, type Rules, type TurnChange } from '../protocol/draft'
import { Records, type Committed } from '../record/commits/records'
import type { Head } from '../record/head'
import type { Clock, Ids } from '../record/ports'
import { runsWorkflow } from '../record/tasks'
import type { Thread } from '../record/thread'
import type { StateTypes } from '../record/views'
import { Room } from '../room'
import type { StorageV2 } from '../storage/contract'
import { childAgent, removedAgent } from './children/child-agent'
import { AppControls } from './controls/app-controls'
import { LiveTurns } from './live-turns'
import type { Channel, EngineOptions, Log, WakeQueue } from './ports'
import { isProbe, probeAgent } from './probe'
import { count, observed, recordTime } from './telemetry'

export interface Services extends Rules {
  agent: Agent
  types: StateTypes
  clock: Clock
  records: Records
  controls: AppControls
  /** Turns wait here before they fetch a file, or load files for the model. */
  fileRoom: Room
  ids: Ids
  dataStorage: StorageV2
  queue: WakeQueue
  channel: Channel
  callModel: CallModel
  modelName: string
  /** These services, with the agent that runs this thread: the app's, a sub-agent, or for a schedule none. */
  of(head: Head): Services
  /** Begins to load what the first model call needs. */
  loadModel(): void
  log: Log
  liveTurns: LiveTurns
}

type Shared = Pick<Services, 'records' | 'controls' | 'fileRoom' | 'startedAt' | 'liveTurns' | 'of'>

function servicesFor(agent: Agent, options: EngineOptions, shared: Shared): Services {
  const { queue, channel, log } = options
  const { records } = shared
  const loadSdk = (): Promise<typeof import('../agent/model/ai-sdk-model')> => import('../agent/model/ai-sdk-model')
  const callModel: CallModel = async (request) =>
    (await loadSdk()).callAiSdk(request.model ?? (await options.model()), request)
  const memory = memoryNames(agent)
  return {
    ...{ agent, queue, channel, log },
    ...shared,
    version: versionOf(options.agent),
    types: agent.types ?? {},
    hasBeforeTurn: agent.beforeTurn !== undefined && !agent.onMessage,
    hasBeforeReply: (agent.beforeReply ?? options.agent.beforeReply) !== undefined,
    hasAfterTurn: agent.afterTurn !== undefined,
    requestsRoute: options.requestsRoute,
    offersWithdrawal: channel?.offersWithdrawal,
    keepsOrigins: needsOrigins(options.agent),
    memoryTools: memory.tools,
    commands: [...Object.keys(agent.commands ?? {}), ...memory.commands],
    tools: [...Object.keys({ ...agent.tools, ...agent.agents }), ...PENDING_TOOLS, ...memory.tools],
    toolsets: Object.keys(agent.toolsets ?? {}),
    subAgents: Object.keys(agent.agents ?? {}),
    hosted: agent.hosted !== undefined,
    contextTokens: agent.contextTokens ?? options.contextTokens ?? 128_000,
    leaseMs: Math.ceil(options.leaseSeconds) * 1000,
    clock: records.clock,
    ids: records.ids,
    dataStorage: observed(options.dataStorage),
    callModel: (request) => (options.callModel ?? callModel)({ ...request, model: request.model ?? agent.model }),
    modelName: agent.model?.modelId ?? options.modelName ?? '',
    loadModel: () => void (options.callModel ?? loadSdk().catch(() => undefined)),
  }
}

export function createServices(options: EngineOptions): Services {
  const { agent } = options
  const records = new Records(observed(options.threadStorage), { ...options, onConflict: () => count('conflicts') })
  const shared: Shared = {
    records,
    controls: new AppControls(records, agent.budget),
    fileRoom: new Room(),
    startedAt: options.startedAt ?? records.clock.now(),
    liveTurns: new LiveTurns(),
    of(head) {
      if (head.schedule) return servicesFor({ schedules: agent.schedules, types: agent.types }, options, shared)
      if (isProbe(head)) return servicesFor(probeAgent(agent), options, shared)
      if (runsWorkflow(head)) {
        const { workflows, agents, types, timeZone } = agent
        return servicesFor({ workflows, agents, types, timeZone }, options, shared)
      }
      if (!head.parent) return services
      const child = childAgent(agent, head)
      return { ...servicesFor(child ?? removedAgent(head), options, shared), lacksAgent: !child }
    },
  }
  const services = servicesFor(agent, options, shared)
  return services
}

/** Gives what a commit would make of this thread, and stores and reports nothing. */
export function rehearse<T>(services: Services, thread: Thread, change: TurnChange<T>): Promise<Committed<T>> {
  const report = (): void => undefined
  return services.records.rehearse(thread, (draft) => change(Object.assign(draft, { rules: services, report })))
}

export async function commit<T>(
  services: Services,
  threadId: string,
  change: TurnChange<T>,
  patienceMs?: number,
): Promise<Committed<T>> {
  let reports: Report[] = []
  const report = (...entry: Report): void => void reports.push(entry)
  const committed = await services.records.commit(
    threadId,
    (draft) => {
      reports = []
      return change(Object.assign(draft, { rules: services.of(draft.head), report }))
    },
    patienceMs,
  )
  const { active } = committed.thread.head
  if (active?.input.stop) services.liveTurns.emit(threadId, { type: 'stopped', turn: active.turn })
  for (const [event, fields] of reports) {
    if (event === 'hold.begun' || event === 'hold.prolonged')
      recordTime('hold.age', Number(fields.heldMs), { reason: String(fields.reason) })
    if (event !== 'hold.prolonged') services.log(REPORT_LEVELS[event], event, { threadId, ...fields })
    if (event === 'turn.rated') count('feedback', 1, { reaction: String(fields.reaction) })
    if (event === 'hold.begun') count('holds', 1, { reason: String(fields.reason) })
    if (event === 'turn.takeover') count('takeovers')
    if (event === 'execution.unknown') count('executions.unknown')
    if (event === 'turn.finished')
      recordTime('turn.duration', Number(fields.durationMs), { status: String(fields.status) })
  }
  return committed
}
