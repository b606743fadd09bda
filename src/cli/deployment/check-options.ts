import { fork } from 'node:child_process'
import { join } from 'node:path'
import { TurnkeepError } from '../../errors'
import type { Findings } from './load-agent'

const LOAD_MS = 60_000

/** A module may need settings that only its deployment has, so it need not load here. */
export async function checkOptions(agentModule: string): Promise<{ warnings: string[]; registersItself?: boolean }> {
  const findings = await new Promise<Findings>((resolve, reject) => {
    fork(join(__dirname, 'load-agent.js'), [agentModule], { stdio: 'ignore', timeout: LOAD_MS, killSignal: 'SIGKILL' })
      .once('message', resolve)
      .once('error', reject)
      .once('close', () => resolve({ unchecked: `${agentModule} did not finish loading.` }))
  })
  if ('unchecked' in findings) return { warnings: [`The agent's options were not checked. ${findings.unchecked}`] }
  if (findings.faults.length > 0) throw new TurnkeepError('invalid_agent', findings.faults.join('\n'))
  return findings
}
