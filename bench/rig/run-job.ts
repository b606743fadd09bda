import { fork } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Row } from '../table'
import { isQuick } from './sampling'

const LIMIT_MINUTES = 7

const running = new Set<() => void>()
process.on('exit', () => running.forEach((end) => end()))
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))

/** Runs job.ts in a process group, which is ended whatever becomes of the measure. Gives the reason if it failed. */
export async function runJob(name: string, column: string, onRow: (row: Row) => void) {
  const TMPDIR = mkdtempSync(join(tmpdir(), 'bench-'))
  // PostgreSQL may run as another user.
  chmodSync(TMPDIR, 0o755)
  const args = [name, column, ...(isQuick ? ['--quick'] : [])]
  const job = fork(join(__dirname, '..', 'start.mjs'), args, { detached: true, env: { ...process.env, TMPDIR } })
  function end() {
    try {
      process.kill(-job.pid, 'SIGKILL')
    } catch {
      // The whole group has ended by itself.
    }
    rmSync(TMPDIR, { recursive: true, force: true, maxRetries: 5 })
  }
  running.add(end)
  try {
    const [code] = await once(job.on('message', onRow), 'close', {
      signal: AbortSignal.timeout(LIMIT_MINUTES * 60_000),
    })
    return code === 0 ? undefined : 'it ended with an error'
  } catch {
    return `it did not end within ${LIMIT_MINUTES} minutes`
  } finally {
    running.delete(end)
    end()
  }
}
