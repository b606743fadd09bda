export interface SweepOptions {
  /** Ends the sweep early, without an error. The next sweep goes on from there. */
  signal?: AbortSignal
  /** Counts what would be removed, and removes nothing. */
  dryRun?: boolean
  /** The time to judge by, in milliseconds since 1970. */
  now?: number
}

export interface SweepReport {
  removed: number
  /** False if the signal ended the sweep early. */
  done: boolean
}

/**
 * A provider that leaves things behind which its service does not remove. A sweep spares what was rewritten meanwhile.
 */
interface Sweepable {
  sweep(options?: SweepOptions): Promise<SweepReport>
}

export function isSweepable<T extends object>(storage: T): storage is T & Sweepable {
  return 'sweep' in storage && typeof storage.sweep === 'function'
}

/** Counts the removals of `sweep`, and turns an abort into an unfinished report. */
export async function runSweep(
  signal: AbortSignal | undefined,
  sweep: (countOne: () => void) => Promise<void>,
): Promise<SweepReport> {
  let removed = 0
  try {
    await sweep(() => removed++)
  } catch (error) {
    if (!signal?.aborted) throw error
  }
  return { removed, done: !signal?.aborted }
}
