// `flow`, as a workflow's function gets it. Each member says how its call begins, and how its outcome is read.
import { isDate } from 'node:util/types'
import type { Agent } from '../../agent/agent'
import { check, checkEffect, planOf } from '../../agent/define-agent'
import { durationMs, type Duration } from '../../agent/duration'
import type { Flow, FlowStepOptions } from '../../agent/workflow'
import { TurnkeepError } from '../../errors'
import { SEND_PLAN } from '../../protocol/calls/steps'
import { taskOf } from '../../protocol/tasks/task'
import { awaitChild, waitOn, type TaskCallPlan } from '../../protocol/tasks/workflow-steps'
import { NOT_KEPT } from '../../record/calls'
import type { StorageV2 } from '../../storage/contract'
import { startChild } from '../children/child-call'
import { attemptStep, isInsideStep, type StepFunction } from '../handlers/attempt-step'
import { outcomeOfStep, resultOfStep, type Outcome } from '../handlers/step-values'
import { asOutage } from '../retry'
import type { ThreadScope } from '../run/turn-context'
import { parseMessage, resultOfSend, sendOnce } from '../schedules/sends'
import { ask } from './ask'
import type { Effect, Replay, Request } from './replay'

const MAX_RETRIES = 20

function stepEffect(replay: Replay, plan: TaskCallPlan, work: StepFunction): Effect {
  return async (run, start) => {
    const started = await start(plan)
    if (started) await attemptStep(run, replay, started, work)
  }
}

function step<T>(replay: Replay, name: string, work: StepFunction, options: FlowStepOptions<T> = {}): Request {
  const what = `Step "${name}"`
  const { retries, undo, undoReplay, timeoutSeconds } = options
  checkEffect(what, options)
  check(typeof work === 'function' && ['undefined', 'function'].includes(typeof undo), `${what} takes functions.`)
  check([undefined, 'never', 'safe'].includes(undoReplay), `${what}: "undoReplay" is 'never' or 'safe'.`)
  const plan = { kind: 'step', toolName: name, ...planOf(options), retries } as const
  if (retries !== undefined) {
    const isInRange = Number.isInteger(retries) && retries >= 0 && retries <= MAX_RETRIES
    check(isInRange, `${what}: "retries" is a whole number from 0 to ${MAX_RETRIES}.`)
    const mayRepeat = retries === 0 || plan.replay !== 'never'
    check(mayRepeat, `${what}: "retries" could repeat its effect. It needs "readOnly", or replay: 'safe'.`)
  }
  const undoPlan = { ...plan, toolName: `undo ${name}`, ...planOf({ replay: undoReplay, timeoutSeconds }) }
  return {
    ...{ kind: 'step', name },
    effect: stepEffect(replay, { ...plan, ...(undo && { undoable: true }) }, work),
    undo: undo && ((result) => stepEffect(replay, undoPlan, (context) => undo(result as T, context))),
    read: outcomeOfStep,
  }
}

function sleep(name: string, until: Duration | Date): Request {
  const ms = isDate(until) ? until.getTime() : durationMs(until, `Sleep "${name}"`)
  check(!Number.isNaN(ms), `Sleep "${name}" was given an invalid date.`)
  return {
    ...{ kind: 'sleep', name },
    wait: (now) => waitOn(undefined, isDate(until) ? ms : now + ms),
    // An operator can fail a wait.
    read: async (call, scope) => (call.status === 'failed' ? outcomeOfStep(call, scope) : { value: undefined }),
  }
}

function waitFor(name: string, { timeout }: { timeout?: Duration } = {}): Request {
  const ms = timeout === undefined ? undefined : durationMs(timeout, `The "timeout" of "${name}"`)
  return {
    ...{ kind: 'waitFor', name },
    wait: (now) => waitOn(name, ms === undefined ? undefined : now + ms),
    async read(call, scope) {
      const hasEvent = call.status === 'completed' && call.result
      return hasEvent ? { value: { value: await resultOfStep(call, scope) } } : outcomeOfStep(call, scope)
    },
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
    async effect(run, start) {
      const call = await start(plan)
      if (call?.kind !== 'child') return
      await asOutage(startChild(run, call, task))
      await run.save((draft) => awaitChild(draft, call.id))
    },
    async read(call, scope) {
      if (call.personal) return { error: new TurnkeepError('step_failed', NOT_KEPT.error) }
      const answer = await outcomeOfStep(call, scope)
      const isJson = child.output && 'value' in answer && typeof answer.value === 'string'
      return isJson ? outputOf(name, answer.value as string) : answer
    },
  }
}

function send(name: string, given: Parameters<Flow['send']>[1]): Request {
  const message = parseMessage(given)
  return {
    ...{ kind: 'send', name },
    effect: (run, start, known) =>
      sendOnce(run, message, known, (input) => start({ ...SEND_PLAN, toolName: name, input })),
    read: async (call, { thread }) => ({ value: await resultOfSend(thread, call) }),
  }
}

export function flowOf(replay: Replay, { thread, services }: ThreadScope): Flow {
  const { user, workflow } = taskOf(thread)
  const { agent, dataStorage: data } = services
  // Within a step, the step's own timeout covers a call of storage.
  const awaited = <T>(work: Promise<T>): Promise<T> => (isInsideStep(replay) ? work : replay.awaits(work))
  const storage: StorageV2 = {
    read: (...call) => awaited(data.read(...call)),
    write: (...call) => awaited(data.write(...call)),
    delete: (...call) => awaited(data.delete(...call)),
    list: (...call) => awaited(data.list(...call)),
  }
  return {
    ...{ id: thread.id, user: user && { ...user }, version: workflow?.version ?? 1, storage },
    startedAt: new Date(thread.head.life.createdAt),
    step: (name, work, options) => replay.ask(() => step(replay, name, work, options)),
    ask: (name, form) => replay.ask(() => ask(name, form)),
    sleep: (name, until) => replay.ask(() => sleep(name, until)),
    waitFor: (name: string, options?: { timeout?: Duration }) =>
      replay.ask<never>(() => waitFor(typeof name === 'string' ? name.trim() : name, options)),
    delegate: (name, to) => replay.ask(() => delegate(agent, name, to)),
    send: (name, message) => replay.ask(() => send(name, message)),
  }
}
