import { join } from 'node:path'
import type { Activity } from './connector'
import { startHost, startStorage, waitFor, type Host } from './host'
import { startModelServer } from './model-server'
import { tenantId } from './teams-activities'
import { startTeamsConnector } from './teams-connector'
import { botToken, startIdentity } from './teams-identity'
import { startTokenService } from './teams-token-service'

export type Rig = Awaited<ReturnType<typeof startRig>>

/** A host with a bot's app id, and everything of Microsoft's that it talks to. */
export async function startRig(provider: 'memory' | 'blob' | 'cosmos' = 'memory', more = {}) {
  const [storage, connector, identity, tokenService, model] = await Promise.all([
    startStorage(provider),
    startTeamsConnector(),
    startIdentity(),
    startTokenService(botToken),
    startModelServer(),
  ])
  const settings = {
    ...storage.settings,
    ...identity.settings,
    ...model.settings,
    TOKEN_SERVICE_ENDPOINT: tokenService.url,
    BOT_ALLOWED_TENANTS: tenantId.toUpperCase(),
    ...more,
  }
  const hosts: Host[] = []
  async function addHost(overrides = {}) {
    const agent = join(__dirname, '..', 'frontends', 'bot', 'fixtures', 'teams-agent.cjs')
    const started = await startHost({ agent, settings: { ...settings, ...overrides } })
    hosts.push(started)
    return started
  }
  const host = await addHost()
  const get = async (path: string) => (await host.get(path)).json()
  const thread = async (id: string) => (await get(`/api/threads?conversationId=${encodeURIComponent(id)}`)).threads[0]

  return {
    ...{ storage, connector, identity, tokenService, model, host, addHost, get, thread },
    /** Posts an activity as Bot Service would. */
    async post(activity: Activity, to = host) {
      const token = await identity.sign({ serviceurl: activity.serviceUrl })
      return answerOf(await to.post('/api/messages', activity, { authorization: `Bearer ${token}` }))
    },
    /** Waits until the conversation has been sent so many messages, and gives the last of those. */
    reply: async (id: string, count = 1) => (await connector.waitForMessages(id, count))[count - 1],
    /** Waits until the thread has nothing left to run or to send. */
    settled: (id: string) => waitFor(() => thread(id).then((found) => found && found.status !== 'running' && found)),
    async stop() {
      await Promise.all(hosts.map((each) => each.kill()))
      await Promise.all([storage, connector, identity, tokenService, model].map((server) => server.stop()))
    },
  }
}

export async function answerOf(response: Response) {
  const text = await response.text()
  return { status: response.status, body: text ? JSON.parse(text) : undefined }
}
