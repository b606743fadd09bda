import { EventEmitter } from 'node:events'
import type { Agent } from '../agent/agent'
import type { ModelCall } from '../agent/model/ports'
import { REPORT_LEVELS, type Report, type Rules, type TurnChange } from '../protocol/draft'
import type { Clock, Ids } from '../record/ports'
import { Records } from '../record/records'
import type { Thread } from '../record/thread'
import type { StateTypes } from '../record/views'
import type { StorageV2 } from '../storage/contract'
import type { Channel, EngineOptions, Log, WakeQueue } from './ports'
import { count, observed, recordTurnTime } from './telemetry'

export interface Services extends Rules {
  agent: Agent
  types: StateTypes
  clock: Clock
  records: Records
  ids: Ids
  dataStorage: StorageV2
  queue: WakeQueue
  channel: Channel
  callModel: ModelCall
  /** Begins to load what the first model call needs. */
  loadModel(): void
  log: Log
  /** The text so far of turns that run here, under `<thread id>/<input key>`. */
  texts: EventEmitter<Record<string, [string]>>
  /** The number of a running turn that a commit here has found stopped, under its thread's id. */
  stops: EventEmitter<Record<string, [number]>>
}

export function createServices(options: EngineOptions): Services {
  const { agent, queue, channel, log } = options
  const records = new Records(observed(options.threadStorage), { ...options, onConflict: () => count('conflicts') })
  const loadSdk = (): Promise<typeof import('../agent/model/ai-sdk-model')> => import('../agent/model/ai-sdk-model')
  const callModel: ModelCall = async (request) =>
    (await loadSdk()).callAiSdk(request.model ?? agent.model ?? (await options.model()), request)
  return {
    ...{ agent, queue, channel, log, records },
    types: agent.types ?? {},
    commands: Object.keys(agent.commands ?? {}),
    tools: Object.keys(agent.tools ?? {}),
    toolsets: Object.keys(agent.toolsets ?? {}),
    startedAt: options.startedAt ?? records.clock.now(),
    hosted: agent.hosted !== undefined,
    contextTokens: agent.contextTokens ?? options.contextTokens ?? 128_000,
    leaseMs: Math.ceil(options.leaseSeconds) * 1000,
    clock: records.clock,
    ids: records.ids,
    dataStorage: observed(options.dataStorage),
    callModel: options.callModel ?? callModel,
    loadModel: () => void (options.callModel ?? loadSdk().catch(() => undefined)),
    texts: new EventEmitter<Record<string, [string]>>().setMaxListeners(0),
    stops: new EventEmitter<Record<string, [number]>>().setMaxListeners(0),
  }
}

export async function commit<T>(
  services: Services,
  threadId: string,
  change: TurnChange<T>,
  patienceMs?: number,
): Promise<{ value: T; thread: Thread }> {
  let reports: Report[] = []
  const report = (...entry: Report): void => void reports.push(entry)
  const committed = await services.records.commit(
    threadId,
    (draft) => {
      reports = []
      return change({ ...draft, rules: services, report })
    },
    patienceMs,
  )
  const { active } = committed.thread.head
  if (active?.input.stop) services.stops.emit(threadId, active.turn)
  for (const [event, fields] of reports) {
    services.log(REPORT_LEVELS[event], event, { threadId, ...fields })
    if (event === 'turn.takeover') count('takeovers')
    if (event === 'execution.unknown') count('executions.unknown')
    if (event === 'turn.finished') recordTurnTime(Number(fields.durationMs), String(fields.status))
  }
  return committed
}
