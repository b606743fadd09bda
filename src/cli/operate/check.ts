import { agentArgument } from '../project/agent-module'
import { storedRuntime } from './stored-runtime'

export const help = `Usage: turnkeep check [agent-module]

Restores the latest state of every stored thread with this agent's types, and lists the threads for which that fails.
It changes nothing. Run it with the settings of a deployment before you deploy to it; it exits with 1 if any fails.`

export async function run(args: string[]): Promise<number> {
  const { engine, settings } = await storedRuntime(agentArgument(args))
  let checked = 0
  let failed = 0
  for await (const { threadId, checkpointId, problem } of engine.threads.check()) {
    checked++
    if (!problem) continue
    failed++
    console.log(`Thread ${threadId}${checkpointId ? `, checkpoint ${checkpointId}` : ''}: ${problem}`)
  }
  const verdict = failed > 0 ? `could not restore ${failed}` : 'can restore them all'
  const threads = `${checked} ${checked === 1 ? 'thread' : 'threads'} in ${settings.storageProvider} storage`
  console.log(checked > 0 ? `Checked ${threads}. This agent ${verdict}.` : `There are ${threads}.`)
  return failed > 0 ? 1 : 0
}
