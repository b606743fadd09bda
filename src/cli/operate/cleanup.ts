import { parseArgs } from 'node:util'
import { TurnkeepError } from '../../errors'
import { isSweepable } from '../../storage/sweep'
import { isSet } from '../project/dev-session'
import { settingsHelp, settingsOption } from './local-runtime'
import { storedRuntime } from './stored-runtime'

export const help = `Usage: turnkeep cleanup [agent-module] [--dry-run] [--settings FILE]

Removes what is past JOURNAL_RETENTION_DAYS, THREAD_RETENTION_DAYS and USAGE_RETENTION_DAYS, as the journalCleanup
timer does. It is safe beside a running app, and safe to interrupt.

  --dry-run        Count what would be removed, and remove nothing.
  ${settingsHelp}`

export async function run(args: string[]): Promise<number> {
  const options = { ...settingsOption, 'dry-run': { type: 'boolean' } } as const
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true })
  const dryRun = values['dry-run'] ?? false
  const { engine, settings, threadStorage, dataStorage } = await storedRuntime({ values, positionals })
  // A file that holds only a deployment's addresses would have the defaults remove what that deployment keeps.
  if (values.settings !== undefined && !isSet('JOURNAL_RETENTION_DAYS')) {
    const advice = 'Add it, with THREAD_RETENTION_DAYS and USAGE_RETENTION_DAYS if the deployment sets them.'
    throw new TurnkeepError('invalid_settings_file', `${values.settings} lacks JOURNAL_RETENTION_DAYS. ${advice}`)
  }

  const { journalRetentionDays, threadRetentionDays } = settings
  const history = threadRetentionDays === undefined ? 'for ever' : `for ${threadRetentionDays} days`
  console.log(`The journal is kept for ${journalRetentionDays} days, and history ${history}.`)

  const report = await engine.cleanup({ dryRun })
  if (!dryRun) await engine.controls.usage.cleanUp(settings.usageRetentionDays)
  let expired = 0
  for (const storage of [threadStorage, dataStorage]) {
    if (isSweepable(storage)) expired += (await storage.sweep({ dryRun })).removed
  }

  const { turns, checkpoints, executions, messages, threads, items, failures, done } = report
  const counts = {
    turns,
    checkpoints,
    executions,
    messages,
    threads,
    'unlinked items': items,
    'expired items': expired,
  }
  console.log(dryRun ? 'Would remove:' : 'Removed:')
  for (const [what, count] of Object.entries(counts)) console.log(`${String(count).padStart(8)}  ${what}`)
  if (failures > 0) console.error(`Cleanup failed for ${failures} of the threads. The log lines above say why.`)
  else if (!done) console.log('More is due. Run the command again.')
  return failures > 0 ? 1 : 0
}
