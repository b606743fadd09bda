// What this build would make of the calls that a thread has open, for `turnkeep check`. It changes nothing.
import { messageOf } from '../../errors'
import { isStricter } from '../../protocol/calls/approval-terms'
import { waitOf } from '../../record/executions'
import type { Execution, StoredExecution } from '../../record/head'
import type { Thread } from '../../record/thread'
import { StorageServiceError } from '../../storage/errors'
import type { EngineOptions } from '../ports'
import { createServices, type Services } from '../services'
import type { Place } from '../turn-context'
import { termsOf } from './approval-request'
import { fitCall } from './check-call'
import { toolsFor } from './turn-tools'

interface CallProblem {
  executionId: string
  toolName: string
  problem: string
}

function hasYetToRun(execution: StoredExecution): execution is Execution {
  const { run, status } = execution
  const waits = status === 'awaitingApproval' || status === 'pending' || waitOf(execution)?.for === 'signIn'
  return run !== undefined && !run.step && waits
}

async function problemOf(place: Place, execution: Execution): Promise<string | undefined> {
  const tools = await toolsFor(place, execution.requestedBy)
  const call = await fitCall(place, execution, tools, () => Promise.resolve([]))
  if ('why' in call) return `It would not run. ${call.why}`
  const terms = await termsOf(place, call)
  const isHonoured = !terms || (execution.approval && !isStricter(terms, execution.approval))
  return isHonoured ? undefined : 'Who must approve it has changed, so approval may be asked again.'
}

async function problemsIn(services: Services, thread: Thread): Promise<CallProblem[]> {
  const place = { thread, services: services.of(thread.head) }
  const problems: CallProblem[] = []
  for (const execution of thread.head.ledger.open.filter(hasYetToRun)) {
    const problem = await problemOf(place, execution).catch((error: unknown) => {
      if (error instanceof StorageServiceError) throw error
      return `It would not run. Checking it failed: ${messageOf(error)}`
    })
    if (problem) problems.push({ executionId: execution.id, toolName: execution.toolName, problem })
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
