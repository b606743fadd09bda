import { TurnkeepError } from '../../errors'
import { registeredProblems } from '../../functions/agent-options'
import { registration } from '../../functions/register'
import { readSettings } from '../../functions/settings'
import { LocalHost } from '../local-host/local-host'
import { printAddresses, untilInterrupted } from '../local-host/terminal'
import { agentArgument, editableSource, findAgentModule, loadReloadable } from '../project/agent-module'
import { awaitEndingSession, dataFolder, findDevSession, publishDevSession, useEmulators } from '../project/dev-session'
import { formFaults } from '../project/form-faults'
import { loadLocalSettings } from '../project/local-settings'
import { startAzuriteIfNeeded, startCosmosIfNeeded, type Emulator } from './emulators'
import { Reloader } from './reload'

async function refuseFaults(modulePath: string): Promise<void> {
  const faults = [...registeredProblems.faults, ...(await formFaults(registration()?.agent ?? {}, modulePath))]
  if (faults.length > 0) throw new TurnkeepError('invalid_agent', faults.join('\n'))
}

export async function run(args: string[]): Promise<void> {
  const modulePath = findAgentModule(agentArgument(args))
  await loadLocalSettings()
  // Two Azurites on one data folder would overwrite each other, so a second run shares the first one's.
  const earlier = await findDevSession()
  if (earlier) useEmulators(earlier)
  else await awaitEndingSession()
  // Every other setting is checked before anything starts. The Cosmos address may be still to come.
  const planned = readSettings({
    ...process.env,
    COSMOS_ENDPOINT: process.env.COSMOS_ENDPOINT?.trim() || 'http://emulator',
  })

  const host = new LocalHost()
  await host.claimPort(planned.port)
  const emulators: Emulator[] = []
  let withdraw = (): void => {}
  try {
    const azurite = planned.storageProvider === 'memory' ? undefined : await startAzuriteIfNeeded(planned)
    if (azurite) emulators.push(azurite)
    const cosmos = planned.storageProvider === 'cosmos' ? await startCosmosIfNeeded() : undefined
    if (cosmos) emulators.push(cosmos)
    for (const emulator of emulators) Object.assign(process.env, emulator.settings)
    const settings = readSettings()

    const source = editableSource(modulePath)
    const reloader = new Reloader(source)
    const start = (): Promise<void> => host.start(source, { load: loadReloadable, check: () => refuseFaults(source) })
    await start()
    const interrupted = untilInterrupted()
    if (!earlier || azurite) {
      const { storageProvider } = settings
      const started = { azurite: azurite?.settings, cosmos: cosmos?.settings }
      withdraw = publishDevSession({ pid: process.pid, port: host.port, storageProvider, ...started })
    }
    const note = cosmos ? 'on an emulator that forgets when it stops' : azurite && `on Azurite, kept in ${dataFolder}/`
    printAddresses(host, modulePath, settings, note)
    await Promise.race([interrupted, reloader.watch(start), ...emulators.map(({ crashed }) => crashed)])
  } finally {
    await host.stop()
    await Promise.all(emulators.map((emulator) => emulator.stop()))
    withdraw()
  }
}
