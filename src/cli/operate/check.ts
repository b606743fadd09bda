import { parseArgs } from 'node:util'
import { callChecker } from '../../engine/tools/open-calls'
import { settingsHelp, settingsOption } from './local-runtime'
import { storedRuntime } from './stored-runtime'

export const help = `Usage: turnkeep check [agent-module] [--settings FILE]

Restores the latest state of every stored thread with this agent's types, and lists the threads for which that fails.
It also lists the open calls, such as those awaiting approval, that this agent could not honour, and
replays each task that has not ended, to list those that this agent's workflows would stop.
It changes nothing. Run it with the settings of a deployment before you deploy to it; it exits with 1 if any fails.

  ${settingsHelp}`

export async function run(args: string[]): Promise<number> {
  const runtime = await storedRuntime(parseArgs({ args, options: settingsOption, allowPositionals: true }))
  const { engine, settings } = runtime
  const { turnLeaseSeconds: leaseSeconds, journalRetentionDays } = settings
  const checkCalls = callChecker({ ...runtime, leaseSeconds, journalRetentionDays })
  let checked = 0
  let failed = 0
  let calls = 0
  let tasks = 0
  for await (const { threadId, checkpointId, problem, hasOpenCalls } of engine.threads.check()) {
    checked++
    for (const call of hasOpenCalls ? await checkCalls(threadId) : []) {
      if ('workflow' in call) {
        tasks++
        console.log(`Task ${threadId} of ${call.workflow}: ${call.problem}`)
        continue
      }
      calls++
      console.log(`Thread ${threadId}, call ${call.executionId} of ${call.toolName}: ${call.problem}`)
    }
    if (!problem) continue
    failed++
    console.log(`Thread ${threadId}${checkpointId ? `, checkpoint ${checkpointId}` : ''}: ${problem}`)
  }
  const verdict = failed > 0 ? `could not restore ${failed}` : 'can restore them all'
  const threads = `${checked} ${checked === 1 ? 'thread' : 'threads'} in ${settings.storageProvider} storage`
  console.log(checked > 0 ? `Checked ${threads}. This agent ${verdict}.` : `There are ${threads}.`)
  if (calls > 0) console.log(`It could not honour ${calls} open ${calls === 1 ? 'call' : 'calls'}.`)
  if (tasks > 0) console.log(`It would stop ${tasks} ${tasks === 1 ? 'task' : 'tasks'}.`)
  return failed + calls + tasks > 0 ? 1 : 0
}
