import { parseArgs } from 'node:util'
import { TurnkeepError } from '../../errors'
import { assertRequiredSettings } from '../../functions/agent-options'
import { createRuntime } from '../../functions/runtime'
import { SettingsError } from '../../functions/settings'
import { loadApp } from '../project/load-app'
import type { Finding } from './doctor-finding'
import { checkModel } from './doctor-model'
import { checkStorage } from './doctor-storage'
import { agentPath, localSettings, settingsOption, type AppArguments } from './local-runtime'

/** Exits with 1 if any check fails. */
export async function run(args: string[]): Promise<number> {
  const given = parseArgs({ args, options: settingsOption, allowPositionals: true })
  let failures = 0
  for await (const { status, subject, detail, fix } of checkFromHere(given)) {
    if (status === 'FAIL') failures++
    console.log(`${status.padEnd(6)}${subject}: ${detail}${fix ? `\n      ${fix}` : ''}`)
  }
  console.log(failures === 0 ? '\nNo check failed.' : `\n${failures} to fix.`)
  return failures === 0 ? 0 : 1
}

/** One failure does not hide the next, unless it is in the settings. */
async function* checkFromHere(given: AppArguments): AsyncGenerator<Finding> {
  const settings = await localSettings(given.values.settings).catch(settingFindings)
  if (Array.isArray(settings)) return yield* settings
  yield { status: 'ok', subject: 'Settings', detail: `valid, with ${settings.storageProvider} storage.` }
  let agent = {}
  try {
    const path = agentPath(given)
    agent = (await loadApp(path)).agent
    assertRequiredSettings(agent, settings)
    yield { status: 'ok', subject: 'Agent', detail: `${path} loads.` }
  } catch (error) {
    yield { status: 'FAIL', subject: 'Agent', detail: (error as Error).message }
  }
  const runtime = createRuntime(agent, settings)
  for (const finding of [...checkStorage(runtime), checkModel(runtime)]) yield await finding
}

function settingFindings(error: unknown): Finding[] {
  if (!(error instanceof TurnkeepError)) throw error
  const details =
    error instanceof SettingsError
      ? error.problems.map(({ setting, problem }) => `${setting} ${problem}.`)
      : [error.message]
  return details.map((detail) => ({ status: 'FAIL', subject: 'Settings', detail }))
}
