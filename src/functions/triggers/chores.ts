import type { Log } from '../../engine/ports'
import { describeError } from '../../errors'

type Chores = Record<string, (signal: AbortSignal) => Promise<unknown>>

/** A timer's chores, each with that much time. Each runs whether or not the one before it failed. */
export async function runChores(log: Log, event: string, budgetMs: number, chores: Chores): Promise<void> {
  const failed: string[] = []
  for (const [chore, run] of Object.entries(chores)) {
    try {
      await run(AbortSignal.timeout(budgetMs))
    } catch (error) {
      log('error', event, { chore, ...describeError(error) })
      failed.push(chore)
    }
  }
  if (failed.length > 0) throw new Error(`These chores failed: ${failed.join(', ')}. The log has the cause.`)
}
