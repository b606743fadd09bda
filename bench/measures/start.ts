import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { apps } from '../rig/apps'
import { interleaved, samplesOf } from '../rig/sampling'
import { QUESTION } from '../rig/stack'
import { timeRow, type Measure } from '../table'

const worker = join(__dirname, '..', 'rig', 'bare-worker.cjs')

export const start: Measure = async (stack) => {
  const env = { ...stack.settings, FUNCTIONS_CORETOOLS_ENVIRONMENT: 'true' }
  const contenders = [apps.turnkeep(), await apps.sdkBot(stack)].map((main) => async () => {
    const chat = stack.chat()
    const startedAt = performance.now()
    const [ms] = await Promise.all([
      chat.nextReply().then(() => performance.now() - startedAt),
      promisify(execFile)(process.execPath, [worker, main, JSON.stringify(chat.message(QUESTION))], { env }),
    ])
    return ms
  })
  // The first rounds make the containers, and bring the files into the system's cache.
  await interleaved(samplesOf(2, 1), contenders)
  stack.setLatency(10)
  const [ours, theirs] = await interleaved(samplesOf(11, 3), contenders)
  return [timeRow('Process start to first reply, against the SDK bot', ours, theirs, 0.7)]
}
