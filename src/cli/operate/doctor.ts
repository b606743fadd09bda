import { existsSync } from 'node:fs'
import { parseArgs } from 'node:util'
import { TurnkeepError } from '../../errors'
import { createRuntime } from '../../functions/runtime'
import { readSettings, SettingsError, type Settings } from '../../functions/settings'
import { agentArgument, asAgent, findAgentModule, loadModule } from '../project/agent-module'
import { loadLocalSettings } from '../project/local-settings'
import type { Finding } from './doctor-finding'
import { checkModel } from './doctor-model'
import { checkStorage } from './doctor-storage'
import { localSettings } from './local-runtime'

/** Exits with 1 if any check fails. One failure does not hide the next, unless it is in the settings. */
export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({ args, options: { settings: { type: 'string' } }, allowPositionals: true })
  const agentModule = agentArgument(['--', ...positionals])
  let failures = 0
  const report = ({ status, subject, detail, fix }: Finding): void => {
    if (status === 'FAIL') failures++
    console.log(`${status.padEnd(6)}${subject}: ${detail}${fix ? `\n      ${fix}` : ''}`)
  }

  const settings = await (values.settings === undefined ? localSettings() : settingsFrom(values.settings)).catch(
    (error: unknown) => settingFindings(error).forEach(report),
  )
  if (settings) {
    report({ status: 'ok', subject: 'Settings', detail: `valid, with ${settings.storageProvider} storage.` })
    let agent = {}
    try {
      const path = findAgentModule(agentModule)
      agent = asAgent(await loadModule(path), path)
      report({ status: 'ok', subject: 'Agent', detail: `${path} loads.` })
    } catch (error) {
      report({ status: 'FAIL', subject: 'Agent', detail: (error as Error).message })
    }
    const runtime = createRuntime(agent, settings)
    for (const finding of [...checkStorage(runtime), checkModel(runtime)]) report(await finding)
  }
  console.log(failures === 0 ? '\nNo check failed.' : `\n${failures} to fix.`)
  return failures === 0 ? 0 : 1
}

/** The file takes the place of local.settings.json and of a running `turnkeep dev`, whose emulators would mask it. */
async function settingsFrom(file: string): Promise<Settings> {
  if (!existsSync(file)) throw new TurnkeepError('invalid_settings_file', `There is no file ${file}.`)
  await loadLocalSettings(file)
  return readSettings()
}

function settingFindings(error: unknown): Finding[] {
  if (!(error instanceof TurnkeepError)) throw error
  const details =
    error instanceof SettingsError
      ? error.problems.map(({ setting, problem }) => `${setting} ${problem}.`)
      : [error.message]
  return details.map((detail) => ({ status: 'FAIL', subject: 'Settings', detail }))
}
