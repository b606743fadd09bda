import type { Budget } from '../../protocol/advance'
import type { TurnChange } from '../../protocol/draft'
import { executionsIn, executionView, openExecution } from '../../record/executions'
import type { StoredExecution } from '../../record/head'
import type { ToolExecution } from '../../record/views'
import type { Services } from '../services'
import { within } from '../time-limit'
import { commitAndRun } from './run-here'

/** The request waits for the tool, which the platform could cut off once it has returned, and not for the model. */
export async function takeDecision(
  services: Services,
  threadId: string,
  runForMs: number,
  decide: TurnChange<{ changed: boolean; execution: StoredExecution }>,
): Promise<{ changed: boolean; execution: ToolExecution }> {
  const { clock, records } = services
  const budget: Budget = { until: clock.now() + runForMs, inRequest: true }
  const { changed, execution, thread, working } = await commitAndRun(services, threadId, budget, async (draft) => {
    const decided = await decide(draft)
    return { changed: decided.changed, execution: await executionView(draft, decided.execution) }
  })
  if (runForMs === 0) return { changed, execution }

  const stop = new AbortController()
  const toolEnded = async (): Promise<void> => {
    for await (const { head } of records.watch(threadId, stop.signal, records.cached(threadId) ?? thread)) {
      if (openExecution(head, execution.id)?.status !== 'pending' && executionsIn(head, 'inFlight').length === 0) return
    }
  }
  await within(clock, budget.until - clock.now(), Promise.race([working, toolEnded().catch(() => undefined)]))
  stop.abort()
  budget.until = clock.now()
  return { changed, execution }
}
