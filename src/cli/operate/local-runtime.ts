import { createRuntime, type Runtime } from '../../functions/runtime'
import { readSettings, type Settings } from '../../functions/settings'
import { logLine } from '../../functions/telemetry/log'
import { asAgent, findAgentModule, loadModule } from '../project/agent-module'
import { joinDevSession } from '../project/dev-session'
import { loadLocalSettings } from '../project/local-settings'

/** The settings of this folder, pointing at the emulators of its `turnkeep dev` if one runs. */
export async function localSettings(): Promise<Settings> {
  await loadLocalSettings()
  await joinDevSession()
  return readSettings()
}

/** What the app's functions would work with, for a command that acts on the same storage. It logs to stderr. */
export async function localRuntime(agentModule?: string): Promise<Runtime> {
  const settings = await localSettings()
  const path = findAgentModule(agentModule)
  const agent = asAgent(await loadModule(path), path)
  return createRuntime(agent, settings, { log: (...entry) => console.error(logLine(...entry)) })
}
