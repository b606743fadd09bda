// Whether this build fits a task. Its worker asks before anything runs, and so does `turnkeep check`.
import { parseInput } from '../../agent/tools/input'
import { wordsOf } from '../../agent/tools/outcome'
import { workflowNamed } from '../../agent/workflow'
import { messageOf, TurnkeepError } from '../../errors'
import { taskOf } from '../../protocol/tasks/task'
import { ELSEWHERE_MS } from '../../protocol/tasks/workflow-steps'
import { TypeNotRegisteredError } from '../../record/errors'
import { restore } from '../../record/state/checkpoints'
import { hasTurnToRun } from '../../record/work'
import type { StorageV2 } from '../../storage/contract'
import { MemoryStorage } from '../../storage/memory-storage'
import * as forTasks from '../../words/for-tasks'
import type { ThreadScope } from '../run/turn-context'
import { TIMED_OUT, within } from '../time-limit'
import { flowOf } from './flow'
import { Replay } from './replay'

/** This build cannot run the task, and another may. */
export class MisfitError extends TurnkeepError {
  constructor(
    problem: string,
    readonly replay?: Replay,
  ) {
    super('task_misfit', problem)
  }
}

export const isMisfit = (error: unknown): error is Error =>
  error instanceof MisfitError || error instanceof TypeNotRegisteredError

/** Whether the function does something within that time, although it has been told nothing. */
export async function goesOn(replay: Replay, { services }: ThreadScope, ms: number | undefined): Promise<boolean> {
  return ms !== undefined && (await within(services.clock, ms, replay.changes())) !== TIMED_OUT
}

/** Tells the function all that the thread has recorded. Throws a `MisfitError` unless it has met all of that. */
export async function catchUp(replay: Replay, scope: ThreadScope): Promise<void> {
  for (;;) {
    await replay.catchUp(scope)
    const { isElsewhere, difference, outcome } = replay
    const problem = isElsewhere ? forTasks.AWAITS_ELSEWHERE : difference
    if (!problem) return
    const patienceMs = isElsewhere ? ELSEWHERE_MS : taskOf(scope.thread).lingerMs
    if (outcome || !(await goesOn(replay, scope, patienceMs))) throw new MisfitError(problem, replay)
  }
}

/** Runs the task's workflow over its record, with no effect. */
export async function replayed(scope: ThreadScope): Promise<Replay> {
  const { thread, services } = scope
  const task = taskOf(thread)
  const { name = '', version = 1, unparsed } = task.workflow ?? {}
  const workflow = workflowNamed(services.agent, name)
  if (!workflow) throw new MisfitError(forTasks.workflowRemoved(name))
  const { version: has = 1 } = workflow
  if (has < version) throw new MisfitError(forTasks.workflowOlder(name, has, version))
  const { typedInput } = task
  const input = await (typedInput
    ? restore(thread, typedInput, 'The input', services.types)
    : thread.items.load(task.input))
  const parsed = unparsed && !typedInput ? await parseInput(workflow, input) : { value: input }
  if ('error' in parsed) throw new MisfitError(forTasks.inputRefused(parsed.error))

  const replay = new Replay()
  replay.start(() => workflow.run(parsed.value, flowOf(replay, scope)))
  await catchUp(replay, scope)
  return replay
}

/** Why this build would stop the task. Whatever the function writes to `flow.storage` outside a step goes nowhere. */
export async function whyTaskWouldStop({ thread, services }: ThreadScope): Promise<string | undefined> {
  const [real, scratch] = [services.dataStorage, new MemoryStorage()]
  const dataStorage: StorageV2 = {
    read: (...call) => real.read(...call),
    list: (...call) => real.list(...call),
    write: (...call) => scratch.write(...call),
    delete: (...call) => scratch.delete(...call),
  }
  try {
    const { outcome } = await replayed({ thread, services: { ...services, dataStorage } })
    // A task that has a turn to run may be about to fail under any build.
    const waits = !taskOf(thread).ending && !hasTurnToRun(thread.head)
    return waits && outcome && 'error' in outcome ? forTasks.wouldFail(messageOf(wordsOf(outcome.error))) : undefined
  } catch (error) {
    if (!isMisfit(error)) throw error
    return error.message
  }
}
