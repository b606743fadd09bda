import { readSettings } from '../../functions/settings'
import { LocalHost } from '../local-host/local-host'
import { printAddresses, untilInterrupted } from '../local-host/terminal'
import { agentArgument, findAgentModule } from '../project/agent-module'
import { joinDevSession } from '../project/dev-session'
import { loadLocalSettings } from '../project/local-settings'

export async function run(args: string[]): Promise<void> {
  const modulePath = findAgentModule(agentArgument(args))
  await loadLocalSettings()
  await joinDevSession()
  const settings = readSettings()

  const host = new LocalHost()
  await host.claimPort(settings.port)
  await host.start(modulePath)
  const interrupted = untilInterrupted()
  printAddresses(host, modulePath, settings)
  await interrupted
  await host.stop()
}
