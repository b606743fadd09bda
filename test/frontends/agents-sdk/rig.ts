import { join } from 'node:path'
import { azuriteConnectionString } from '../../support/emulators'
import { startFaultProxy } from '../../support/fault-proxy'
import { startHost, startStorage, type Host } from '../../support/host'
import { teamsChat } from '../../support/teams-activities'
import { startTeamsConnector } from '../../support/teams-connector'
import { botToken, startIdentity } from '../../support/teams-identity'
import { answerOf } from '../../support/teams-rig'
import { startTokenService } from '../../support/teams-token-service'

export type SdkRig = Awaited<ReturnType<typeof startSdkRig>>

/** Signed-in hosts of one SDK bot, on shared storage. */
export async function startSdkRig(module: string, provider: 'memory' | 'blob' | 'cosmos', count: number, more = {}) {
  const parts = await Promise.all([
    startStorage(provider),
    startTeamsConnector(),
    startIdentity(),
    startTokenService(botToken),
  ])
  const [storage, connector, identity, tokenService] = parts
  const settings = { ...storage.settings, ...identity.settings, TOKEN_SERVICE_ENDPOINT: tokenService.url }
  const started: Host[] = []
  const proxies = []
  async function addHost(overrides = {}) {
    const host = await startHost({ agent: join(__dirname, module), settings: { ...settings, ...overrides } })
    started.push(host)
    return host
  }
  const hosts = await Promise.all(Array.from({ length: count }, () => addHost(more)))

  /** One more host, which reaches its storage through a fault proxy. */
  async function addProxiedHost(overrides = {}) {
    const { azurite, cosmos } = storage
    const proxy = await startFaultProxy(
      cosmos ? { service: 'cosmos', port: cosmos.port } : { service: 'blob', port: azurite.blobPort },
    )
    proxies.push(proxy)
    const route = cosmos
      ? { COSMOS_ENDPOINT: proxy.url }
      : { AzureWebJobsStorage: azuriteConnectionString({ ...azurite, blobPort: proxy.port }) }
    return { proxy, host: await addHost({ ...route, ...overrides }) }
  }

  async function post(activity, host = hosts[0]) {
    const token = await identity.sign({ serviceurl: activity.serviceUrl })
    return answerOf(await host.post('/api/messages', activity, { authorization: `Bearer ${token}` }))
  }
  const api = async (path: string, body?: object) =>
    (await answerOf(await (body ? hosts[0].post(path, body) : hosts[0].get(path)))).body
  const texts = async (id: string, least: number) =>
    (await connector.waitForMessages(id, least)).map(({ text }) => text)
  return {
    ...{ settings, storage, connector, tokenService, hosts, addProxiedHost, post, api, texts },
    chat: (type?: string, user?) => teamsChat(connector.serviceUrl, type, user),
    /** Sends a message, and gives the text of the next reply. */
    async say(chat, text: string, host?: Host) {
      const before = connector.messages(chat.id).length
      expect((await post(chat.message(text), host)).status).toBe(200)
      return (await texts(chat.id, before + 1))[before]
    },
    threadId: async (chat) => (await api(`/api/threads?conversationId=${encodeURIComponent(chat.id)}`)).threads[0].id,
    async stop() {
      await Promise.all(started.map((host) => host.kill()))
      await Promise.all([...parts, ...proxies].map((part) => part.stop()))
    },
  }
}
