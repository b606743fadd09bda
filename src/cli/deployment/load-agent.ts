// A process of its own, which loads an agent module and sends back what is wrong with its options.
import { optionProblems } from '../../agent/tools/options'
import { messageOf } from '../../errors'
import { registeredProblems } from '../../functions/agent-options'
import { openRegistry } from '../local-host/registry'
import { asAgent, isAgent, loadModule } from '../project/agent-module'
import { loadLocalSettings } from '../project/local-settings'

export type Findings = ReturnType<typeof optionProblems> | { unchecked: string }

async function findings(path: string): Promise<Findings> {
  await loadLocalSettings().catch(() => undefined)
  const { functions } = openRegistry()
  const exported = await loadModule(path)
  const registeredItself = functions.some(({ name }) => name === 'turnWorker')
  return registeredItself || (functions.length > 0 && !isAgent(exported))
    ? registeredProblems
    : optionProblems(asAgent(exported, path))
}

void findings(process.argv[2] ?? '')
  .catch((error: unknown): Findings => ({ unchecked: messageOf(error) }))
  .then((found) => process.send?.(found, () => process.exit()))
