import { isSweepable } from '../../storage/sweep'
import type { Runtime } from '../runtime'
import { runChores } from './chores'

// The chores fit the ten minutes that a platform update grants. What is left over waits for the next run.
const budgetMs = 3 * 60_000

export function handle(runtime: Runtime): Promise<void> {
  return runChores(runtime.log, 'cleanup.failed', budgetMs, {
    journal: (signal) => cleanJournal(runtime, signal),
    usage: (signal) => runtime.engine.controls.usage.cleanUp(runtime.settings.usageRetentionDays, signal),
    storage: (signal) => sweepStorage(runtime, signal),
  })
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
