import type { Agent } from '../agent/agent'
import { optionProblems } from '../agent/tools/options'
import { log } from './telemetry/log'

/** Of the agents that have been registered. A deployed app goes on without those tools; `dev` and `build` fail. */
export const registeredProblems = { faults: [] as string[], warnings: [] as string[] }

export function reportOptions(agent: Agent): void {
  const { faults, warnings } = optionProblems(agent)
  for (const problem of warnings) log('warn', 'agent.unknownOption', { problem })
  for (const problem of faults) log('error', 'agent.invalid', { problem })
  registeredProblems.faults.push(...faults)
  registeredProblems.warnings.push(...warnings)
}
