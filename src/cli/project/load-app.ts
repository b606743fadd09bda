import type { Agent } from '../../agent/agent'
import { isAgent } from '../../agent/define-agent'
import { TurnkeepError } from '../../errors'
import { registration } from '../../functions/register'
import type { RuntimeOptions } from '../../functions/runtime'
import { openRegistry } from '../local-host/registry'
import { asAgent, loadModule } from './agent-module'

/** The agent that a module would serve, whether it exports one or calls `registerFunctions`. No function is run. */
export async function loadApp(path: string): Promise<{ agent: Agent; storages?: RuntimeOptions }> {
  const { functions } = openRegistry()
  const exported = await loadModule(path)
  const registered = registration()
  if (registered) return registered
  if (isAgent(exported) || !functions.some(({ name }) => name === 'turnWorker'))
    return { agent: asAgent(exported, path) }
  const message = `${path} registers its agent with another copy of Turnkeep. Run the command of that copy.`
  throw new TurnkeepError('agent_not_loaded', message)
}
