import type { Agent } from '../agent/agent'
import { requiredSettingsOf } from '../agent/define-agent'
import { optionProblems } from '../agent/tools/options'
import { SettingsError, type Settings } from './settings'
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

/** Azure puts the secret in a reference's place, or leaves the reference as it is if it cannot read the vault. */
export const isKeyVaultReference = (value: string): boolean => /^\s*@Microsoft\.KeyVault\(/i.test(value)

export function assertRequiredSettings(agent: Agent, { local }: Settings): void {
  const problems = requiredSettingsOf(agent).flatMap((setting) => {
    const value = process.env[setting]?.trim()
    if (!value) return { setting, problem: 'is not set, and the agent lists it in "requiredSettings"' }
    const problem = "could not be read from Key Vault. Give the app's identity the role Key Vault Secrets User"
    return !local && isKeyVaultReference(value) ? { setting, problem } : []
  })
  if (problems.length > 0) throw new SettingsError(problems)
}
