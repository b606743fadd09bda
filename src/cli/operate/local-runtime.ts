// How a command comes by the settings, and so by the storage, of a local app or a deployed one.
import { existsSync } from 'node:fs'
import { TurnkeepError } from '../../errors'
import { createRuntime, type Runtime } from '../../functions/runtime'
import { readSettings, type Settings } from '../../functions/settings'
import { logLine } from '../../functions/telemetry/log'
import { agentArgument, findAgentModule } from '../project/agent-module'
import { joinDevSession } from '../project/dev-session'
import { loadApp } from '../project/load-app'
import { loadLocalSettings } from '../project/local-settings'

/** For `parseArgs`. Give what that returns to `localRuntime` or `storedRuntime`. */
export const settingsOption = { settings: { type: 'string' } } as const

export const settingsHelp =
  "--settings FILE  Use a deployment's settings, such as .azure/staging/deployed.settings.json, and not this folder's."

export interface AppArguments {
  values: { settings?: string }
  positionals: string[]
}

/**
 * The settings of this folder, pointing at the emulators of its `turnkeep dev` if one runs. A file takes the place of
 * both, since the emulators would mask it.
 */
export async function localSettings(file?: string): Promise<Settings> {
  if (file !== undefined && !existsSync(file))
    throw new TurnkeepError('invalid_settings_file', `There is no file ${file}.`)
  await loadLocalSettings(file)
  if (file === undefined) await joinDevSession()
  return readSettings()
}

export const agentPath = ({ positionals }: AppArguments): string =>
  findAgentModule(agentArgument(['--', ...positionals]))

/** What the app's functions would work with, for a command that acts on the same storage. It logs to stderr. */
export async function localRuntime(given: AppArguments): Promise<Runtime> {
  const path = agentPath(given)
  const settings = await localSettings(given.values.settings)
  const { agent, storages } = await loadApp(path)
  return createRuntime(agent, settings, { ...storages, log: (...entry) => console.error(logLine(...entry)) })
}
