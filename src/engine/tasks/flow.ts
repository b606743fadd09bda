// `flow`, as a workflow's function gets it. Each member says how its call begins, and how its outcome is read.
import type { Agent, StepContext } from '../../agent/agent'
import { checkEffect, planOf } from '../../agent/define-agent'
import { durationMs, type Duration } from '../../agent/duration'
import { outcomeUnknown } from '../../agent/tools/outcome'
import type { Flow, FlowStepOptions } from '../../agent/workflow'
import { TurnkeepError } from '../../errors'
import { SEND_PLAN } from '../../protocol/calls/steps'
import { taskOf } from '../../protocol/tasks/task'
import { awaitChild, startTaskCall, waitOn } from '../../protocol/tasks/workflow-steps'
import { NOT_KEPT } from '../../record/calls'
import type { Call, CallPlan } from '../../record/head'
import type { Thread } from '../../record/thread'
import type { StateTypes } from '../../record/views'
import type { StorageV2 } from '../../storage/contract'
import { beginChildOf } from '../children/child-call'
import { outcomeOfStep, runStepFunction } from '../handlers/step-values'
import type { ThreadScope } from '../run/turn-context'
import { parseMessage, resultOfSend, sendOnce } from '../schedules/sends'
import { attempt } from '../tools/attempt'
import { ask } from './ask'
import { insideStep, type Effect, type Outcome, type Replay, type Request } from './replay'

const MAX_RETRIES = 20

function check(holds: boolean, problem: string): asserts holds {
  if (!holds) throw new TurnkeepError('invalid_agent', problem)
}

type StepPlan = Omit<CallPlan<'step'>, 'kind' | 'stepKey'>

function stepEffect(plan: StepPlan, work: (context: StepContext) => unknown): Effect {
  return async (run, stepKey, known) => {
    const started = await run.save((draft) => startTaskCall(draft, { kind: 'step', stepKey, ...plan }, known?.id))
    if (!started) return
    const action = (abortSignal: AbortSignal): ReturnType<typeof runStepFunction> =>
      runStepFunction(
        () => insideStep.run(run.thread.id, work, { idempotencyKey: started.id, abortSignal, outcomeUnknown }),
        run.services.types,
      )
    await attempt(run, started, action, (change) => run.save(change))
  }
}

function step<T>(
  types: StateTypes,
  name: string,
  work: (context: StepContext) => unknown,
  options: FlowStepOptions<T> = {},
): Request<T> {
  const what = `Step "${name}"`
  const { retries, undo, undoReplay, timeoutSeconds } = options
  checkEffect(what, options)
  check(typeof work === 'function' && ['undefined', 'function'].includes(typeof undo), `${what} takes functions.`)
  check([undefined, 'never', 'safe'].includes(undoReplay), `${what}: "undoReplay" is 'never' or 'safe'.`)
  const plan = { toolName: name, ...planOf(options), retries }
  if (retries !== undefined) {
    const isInRange = Number.isInteger(retries) && retries >= 0 && retries <= MAX_RETRIES
    check(isInRange, `${what}: "retries" is a whole number from 0 to ${MAX_RETRIES}.`)
    const mayRepeat = retries === 0 || plan.replay !== 'never'
    check(mayRepeat, `${what}: "retries" could repeat its effect. It needs "readOnly", or replay: 'safe'.`)
  }
  const undoPlan = { toolName: `undo ${name}`, ...planOf({ replay: undoReplay, timeoutSeconds }), retries }
  return {
    ...{ kind: 'step', name },
    effect: stepEffect({ ...plan, ...(undo && { undoable: true }) }, work),
    undo: undo && ((result) => stepEffect(undoPlan, (context) => undo(result, context))),
    read: (call, thread) => outcomeOfStep(thread, call, types) as Promise<Outcome<T>>,
  }
}

/** An operator can fail a wait, and a sub-agent can fail. */
async function resultOf<T>(
  call: Call,
  { items }: Thread,
  valueOf: (result?: { value: unknown }) => T,
): Promise<Outcome<T>> {
  if (call.status === 'failed') return { error: new TurnkeepError('step_failed', call.error) }
  const result = call.status === 'completed' ? call.result : undefined
  return { value: valueOf(result && { value: await items.load(result) }) }
}

function sleep(name: string, until: Duration | Date): Request {
  const isDate = Object.prototype.toString.call(until) === '[object Date]'
  const ms = isDate ? Number(until) : durationMs(until as Duration, `Sleep "${name}"`)
  check(!Number.isNaN(ms), `Sleep "${name}" was given an invalid date.`)
  return {
    ...{ kind: 'sleep', name },
    wait: ({ services }) => waitOn(undefined, isDate ? ms : services.clock.now() + ms),
    read: (call, thread) => resultOf(call, thread, () => undefined),
  }
}

function waitFor(name: string, { timeout }: { timeout?: Duration } = {}): Request {
  const ms = timeout === undefined ? undefined : durationMs(timeout, `The "timeout" of "${name}"`)
  return {
    ...{ kind: 'waitFor', name },
    wait: ({ services }) => waitOn(name, ms === undefined ? undefined : services.clock.now() + ms),
    read: (call, thread) => resultOf(call, thread, (event) => event),
  }
}

/** A sub-agent that a tool or a budget has cut short may answer in words, although it has an `output`. */
function outputOf(name: string, text: string): Outcome {
  try {
    return { value: JSON.parse(text) }
  } catch {
    return { error: new TurnkeepError('output_invalid', `The answer to "${name}" is not the sub-agent's "output".`) }
  }
}

function delegate({ agents = {} }: Agent, name: string, { agent, task }: { agent: string; task: string }): Request {
  const child = Object.hasOwn(agents, agent) ? agents[agent] : undefined
  check(child !== undefined, `"${name}" delegates to "${agent}", which is not one of "agents".`)
  check(typeof task === 'string' && task.trim() !== '', `"${name}" needs a "task" for its sub-agent.`)
  const plan = { kind: 'child', toolName: agent, ...planOf({ replay: 'safe' }), input: { task } } as const
  return {
    ...{ kind: 'delegate', name },
    async effect(run, stepKey, known) {
      const call = await run.save((draft) => startTaskCall(draft, { ...plan, stepKey }, known?.id))
      if (call?.kind !== 'child') return
      await beginChildOf(run, call, task)
      await run.save((draft) => awaitChild(draft, call.id))
    },
    async read(call, thread) {
      if (call.personal) return { error: new TurnkeepError('step_failed', NOT_KEPT.error) }
      const answer = await resultOf(call, thread, (result) => result?.value)
      const isJson = child.output && 'value' in answer && typeof answer.value === 'string'
      return isJson ? outputOf(name, answer.value as string) : answer
    },
  }
}

function send(name: string, given: Parameters<Flow['send']>[1]): Request {
  const message = parseMessage(given)
  return {
    ...{ kind: 'send', name },
    effect: (run, stepKey, known) =>
      sendOnce(run, message, known, async (input) => {
        const plan = { ...SEND_PLAN, stepKey, toolName: name, input }
        return (await run.save((draft) => startTaskCall(draft, plan, known?.id)))?.id
      }),
    read: async (call, thread) => ({ value: await resultOfSend(thread, call) }),
  }
}

export function flowOf(replay: Replay, { thread, services }: ThreadScope): Flow {
  const { user, workflow } = taskOf(thread)
  const { agent, types, dataStorage: data } = services
  const asked = <T>(request: () => Request): Promise<T> => {
    try {
      return replay.ask(request()) as Promise<T>
    } catch (error) {
      return replay.refuse(error)
    }
  }
  // Within a step, the step's own timeout covers a call of storage.
  const awaited = <T>(work: Promise<T>): Promise<T> => (insideStep.getStore() ? work : replay.awaits(work))
  const storage: StorageV2 = {
    read: (...call) => awaited(data.read(...call)),
    write: (...call) => awaited(data.write(...call)),
    delete: (...call) => awaited(data.delete(...call)),
    list: (...call) => awaited(data.list(...call)),
  }
  return {
    ...{ id: thread.id, user: user && { ...user }, version: workflow?.version ?? 1, storage },
    startedAt: new Date(thread.head.life.createdAt),
    step: (name, work, options) => asked(() => step(types, name, work, options) as Request),
    ask: (name, form) => asked(() => ask(types, name, form)),
    sleep: (name, until) => asked(() => sleep(name, until)),
    waitFor: (name: string, options?: { timeout?: Duration }) =>
      asked<never>(() => waitFor(typeof name === 'string' ? name.trim() : name, options)),
    delegate: (name, to) => asked(() => delegate(agent, name, to)),
    send: (name, message) => asked(() => send(name, message)),
  }
}
