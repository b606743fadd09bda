// What this build would make of the calls that a thread has open, for `turnkeep check`. It changes nothing.
import { messageOf } from '../../errors'
import { isStricter } from '../../protocol/calls/approvals'
import { asksSomeone } from '../../record/calls'
import type { Call, ModelCall } from '../../record/head'
import { isOpenTask } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import { StorageServiceError } from '../../storage/errors'
import type { EngineOptions } from '../ports'
import type { ThreadScope } from '../run/turn-context'
import { createServices, type Services } from '../services'
import { whyTaskWouldStop } from '../tasks/check-task'
import { fitCall } from './call-input'
import { termsOf } from './gate'
import { toolsFor } from './turn-tools'

/** A problem of one call, or of a task as a whole. */
type CallProblem = { problem: string } & ({ executionId: string; toolName: string } | { workflow: string })

const hasYetToRun = (call: Call): call is ModelCall =>
  call.kind !== 'step' && (call.status === 'pending' || asksSomeone(call))

async function problemOf(scope: ThreadScope, call: ModelCall): Promise<string | undefined> {
  const tools = await toolsFor(scope, call.requestedBy)
  const fitted = await fitCall(scope, call, tools, () => Promise.resolve([]))
  if ('why' in fitted) return `It would not run. ${fitted.why}`
  const terms = await termsOf(scope, fitted)
  const isHonoured = !terms || (call.approval && !isStricter(terms, call.approval))
  return isHonoured ? undefined : 'Who must approve it has changed, so approval may be asked again.'
}

async function problemsIn(services: Services, thread: Thread): Promise<CallProblem[]> {
  const scope = { thread, services: services.of(thread.head) }
  const workflow = thread.head.task?.workflow?.name
  if (workflow !== undefined) {
    const problem = isOpenTask(thread.head) && (await whyTaskWouldStop(scope))
    return problem ? [{ workflow, problem }] : []
  }
  const problems: CallProblem[] = []
  for (const call of thread.head.ledger.open.filter(hasYetToRun)) {
    const problem = await problemOf(scope, call).catch((error: unknown) => {
      if (error instanceof StorageServiceError) throw error
      return `It would not run. Checking it failed: ${messageOf(error)}`
    })
    if (problem) problems.push({ executionId: call.id, toolName: call.toolName, problem })
  }
  return problems
}

/** Gives a function that lists a thread's open calls that this build would not run as they stand. */
export function callChecker(options: Omit<EngineOptions, 'model'>): (threadId: string) => Promise<CallProblem[]> {
  // Asking for a user's token would begin a sign-in.
  const channel = { ...options.channel, signIn: undefined }
  const services = createServices({
    ...options,
    channel,
    model: () => Promise.reject(new Error('A check asks no model.')),
  })
  return (threadId) => services.records.view(threadId, (thread) => problemsIn(services, thread))
}
