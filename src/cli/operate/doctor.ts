import { parseArgs } from 'node:util'
import { TurnkeepError } from '../../errors'
import { WAIT_SECONDS } from '../../frontends/admin/doctor/finding'
import { assertRequiredSettings } from '../../functions/agent-options'
import { createRuntime } from '../../functions/runtime'
import { SettingsError } from '../../functions/settings'
import { printable } from '../develop/chat-render'
import { loadApp } from '../project/load-app'
import type { Finding } from './doctor-finding'
import { checkModel } from './doctor-model'
import { checkStorage } from './doctor-storage'
import { checkToolsets } from './doctor-toolsets'
import { checkFromOutside } from './doctor-url'
import { agentPath, localSettings, settingsHelp, settingsOption, type AppArguments } from './local-runtime'

export const help = `Usage: turnkeep doctor [agent-module] [--settings FILE]
       turnkeep doctor --url URL [--key KEY] [--wait SECONDS]

Tries the settings, storage, queue and model from this machine, and says what to fix. It exits with 1 if a check fails.

  ${settingsHelp}
  --url URL        Try a deployed app from outside: its functions, a turn, streaming, the queue worker, the timer and
                   storage. It calls no tool, erases what it makes, and takes about a minute.
  --key KEY        The app's host key, or that of turnkeepDoctor. By default, TURNKEEP_KEY.
  --wait SECONDS   How long a turn, the worker and the timer may take. By default, ${WAIT_SECONDS.usual}.`

const text = { type: 'string' } as const

export async function run(args: string[]): Promise<number> {
  const given = parseArgs({
    args,
    options: { ...settingsOption, url: text, key: text, wait: text },
    allowPositionals: true,
  })
  const { url, key, wait, settings } = given.values
  if ((url === undefined ? (key ?? wait) : (settings ?? given.positionals[0])) !== undefined) {
    throw new TurnkeepError(
      'invalid_arguments',
      '--key and --wait go with --url, and --settings and a module without it.',
    )
  }
  const findings = url === undefined ? checkFromHere(given) : checkFromOutside({ url, key, wait })
  let failures = 0
  for await (const { status, subject, detail, fix } of findings) {
    if (status === 'FAIL') failures++
    console.log(printable(`${status.padEnd(6)}${subject}: ${detail}${fix ? `\n      ${fix}` : ''}`))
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
  yield* await checkToolsets(runtime.agent)
}

function settingFindings(error: unknown): Finding[] {
  if (!(error instanceof TurnkeepError)) throw error
  const details =
    error instanceof SettingsError
      ? error.problems.map(({ setting, problem }) => `${setting} ${problem}.`)
      : [error.message]
  return details.map((detail) => ({ status: 'FAIL', subject: 'Settings', detail }))
}
