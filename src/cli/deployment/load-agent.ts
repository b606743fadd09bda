// A process of its own, which loads an agent module and sends back what is wrong with its options.
import { optionProblems } from '../../agent/tools/options'
import { messageOf } from '../../errors'
import { registeredProblems } from '../../functions/agent-options'
import { registration } from '../../functions/register'
import { formFaults } from '../project/form-faults'
import { loadApp } from '../project/load-app'
import { loadLocalSettings } from '../project/local-settings'

export type Findings = (ReturnType<typeof optionProblems> & { registersItself?: boolean }) | { unchecked: string }

async function findings(path: string): Promise<Findings> {
  await loadLocalSettings().catch(() => undefined)
  const { agent } = await loadApp(path)
  const found = registration() ? { ...registeredProblems, registersItself: true } : optionProblems(agent)
  return { ...found, faults: [...found.faults, ...(await formFaults(agent, path))] }
}

/** A module may fail here for want of a setting, but an agent that Turnkeep refuses would be refused on Azure too. */
function ofFailure(error: unknown): Findings {
  const codes = [error, (error as Error).cause].map((one) => (one as { code?: unknown })?.code)
  const isRefused = codes.includes('invalid_agent') || codes.includes('invalid_form')
  const faults = isRefused ? [messageOf(error)] : registeredProblems.faults
  return faults.length > 0 ? { faults, warnings: [] } : { unchecked: messageOf(error) }
}

void findings(process.argv[2] ?? '')
  .catch(ofFailure)
  .then((found) => process.send?.(found, () => process.exit()))
