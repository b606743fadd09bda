import { TurnkeepError } from '../../errors'
import type { Runtime } from '../../functions/runtime'
import { localRuntime, type AppArguments } from './local-runtime'

/** For a command that inspects what is stored. In memory it would find nothing, and report that all is well. */
export async function storedRuntime(given: AppArguments): Promise<Runtime> {
  const runtime = await localRuntime(given)
  if (runtime.settings.storageProvider !== 'memory') return runtime
  const message = 'STORAGE_PROVIDER is "memory", which no other process can read. Point the settings at Blob or Cosmos.'
  throw new TurnkeepError('nothing_stored', message)
}
