// What a running turn asks of the controls, and tells them.
import type { ModelAnswer } from '../../agent/model/ports'
import { timedName } from '../../protocol/advance'
import type { Ending } from '../../protocol/calls/endings'
import { activeTurn } from '../../protocol/draft'
import { OWNER_PATIENCE_MS } from '../../protocol/lease'
import { PausedError } from '../../protocol/pause'
import type { Execution } from '../../record/head'
import type { Controls } from '../../threads/controls/controls'
import type { Run } from '../run'
import { persistently, TIMED_OUT, within } from '../time-limit'

const OVER_BUDGET = {
  person: 'You have used up your allowance for today. It begins anew at midnight UTC.',
  app: 'This agent has used up its allowance for today. It begins anew at midnight UTC.',
}
/** No request lasts longer, so a call that does is simply slow. */
const TIMED_MS = 10_000

/** An instance that has never read them waits for them, and if they do not come, leaves the turn to the next worker. */
export function currentControls({ services: { clock, controls } }: Run): Promise<Controls> {
  return persistently(clock, OWNER_PATIENCE_MS, () => controls.current())
}

export async function assertNotPaused(run: Run): Promise<void> {
  if ((await currentControls(run)).paused) throw new PausedError()
}

/** A turn that has begun to call tools, or reports one's outcome, may finish: the user must hear what was done. */
export async function budgetRefusal({ services, thread }: Run): Promise<string | undefined> {
  const { input, modelSteps, turn } = activeTurn(thread)
  const isTaskOfRunningTurn = thread.head.parent !== undefined && input.kind === 'message'
  if (modelSteps > 0 || input.executions || isTaskOfRunningTurn) return undefined
  const whose = await services.controls.meter.exhausted(input.user)
  if (whose) services.log('warn', 'budget.exhausted', { threadId: thread.id, turn, whose })
  return whose && OVER_BUDGET[whose]
}

const countedTurns = new WeakMap<Run, number>()

export function countUsage(run: Run, { modelId = '', usage }: ModelAnswer): void {
  const active = activeTurn(run.thread)
  const { modelSteps, turn } = active
  const beginsTurn = modelSteps === 0 && !run.thread.head.parent && countedTurns.get(run) !== turn
  countedTurns.set(run, turn)
  run.services.controls.meter.count(active, modelId, usage, beginsTurn)
}

/** One that outlasts its request is made known at once, since the platform may stop this instance before it ends. */
export async function timeCall(
  { services, budget, thread }: Run,
  { toolName, run }: Execution,
  running: Promise<Ending>,
): Promise<void> {
  const { clock, controls } = services
  const name = timedName(thread.head, toolName)
  const startedAt = clock.now()
  const ending = await within(clock, Math.min(budget.until - startedAt, TIMED_MS), running)
  const tookMs = ending === TIMED_OUT ? run.timeoutMs : clock.now() - startedAt
  // A call that fails quickly says nothing of one that works.
  const worked = ending !== TIMED_OUT && (ending.kind === 'returned' || ending.kind === 'inProgress')
  if (worked || tookMs > (controls.toolTimes.slowest(name) ?? 1000)) controls.toolTimes.note(name, tookMs)
  if (ending === TIMED_OUT) await controls.flush().catch(() => undefined)
}
