import { describeError } from '../../errors'
import { isSweepable } from '../../storage/sweep'
import type { Runtime } from '../runtime'
import { revivePoisoned } from './poison'

// Three chores fit the ten minutes that a platform update grants. What is left over waits for the next run.
const budgetMs = 3 * 60_000

/** The timer's chores. Each runs whether or not the one before it failed. */
export async function handle(runtime: Runtime): Promise<void> {
  const chores: Record<string, (signal: AbortSignal) => Promise<unknown>> = {
    poison: (signal) => revivePoisoned(runtime, signal),
    journal: (signal) => cleanJournal(runtime, signal),
    storage: (signal) => sweepStorage(runtime, signal),
  }
  const failed: string[] = []
  for (const [chore, run] of Object.entries(chores)) {
    try {
      await run(AbortSignal.timeout(budgetMs))
    } catch (error) {
      runtime.log('error', 'cleanup.failed', { chore, ...describeError(error) })
      failed.push(chore)
    }
  }
  if (failed.length > 0) throw new Error(`Cleanup failed for: ${failed.join(', ')}. The log has the cause.`)
}

async function cleanJournal({ engine, log }: Runtime, signal: AbortSignal): Promise<void> {
  log('info', 'journal.cleaned', { ...(await engine.cleanup({ signal })) })
}

async function sweepStorage(runtime: Runtime, signal: AbortSignal): Promise<void> {
  for (const container of ['threadStorage', 'dataStorage'] as const) {
    const storage = runtime[container]
    if (isSweepable(storage)) runtime.log('info', 'storage.swept', { container, ...(await storage.sweep({ signal })) })
  }
}
