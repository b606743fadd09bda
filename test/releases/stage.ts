import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { startConnector, type Activity } from '../support/connector'
import { startHost, startStorage, waitFor, type Host } from '../support/host'
import { sendJson } from '../support/json-server'
import { startModelServer } from '../support/model-server'
import { teamsChat } from '../support/teams-activities'
import { botToken, startIdentity } from '../support/teams-identity'
import { startTokenService } from '../support/teams-token-service'

export type Provider = 'blob' | 'cosmos'
export type Stage = Awaited<ReturnType<typeof startStage>>
/** A Teams conversation, as a recording remembers it. */
export type Chat = { id: string; user: { id: string; name: string; aadObjectId: string } }

/** The message that makes the scripted model call a tool. */
export const use = (tool: string, label: string, more = {}) => `${tool} ${JSON.stringify({ label, ...more })}`

/** A date that can be set, for the processes that are started with its `settings`. */
export function createClock(file: string) {
  const set = (time: number) => {
    writeFileSync(`${file}.new`, String(time - Date.now()))
    renameSync(`${file}.new`, file)
  }
  set(Date.now())
  const NODE_OPTIONS = `--require ${JSON.stringify(join(__dirname, 'preloads', 'clock.cjs'))}`
  return {
    set,
    now: () => Date.now() + Number(readFileSync(file, 'utf8')),
    settings: { CLOCK_OFFSET_FILE: file, NODE_OPTIONS },
  }
}

/** A file's address holds its bytes, so the connector of a later run can serve it too. */
function serveFile(_body, { url }: IncomingMessage, response: ServerResponse) {
  const [, bytes] = /^\/v3\/attachments\/([\w-]+)\/views\/original$/.exec(url) ?? []
  if (!bytes) return sendJson(response, 404, { error: { code: 'NotFound' } })
  response.end(Buffer.from(bytes, 'base64url'))
}

/** Everything around a host, and the public routes to it. The recorder and the tests both act through this. */
export async function startStage(storage: Awaited<ReturnType<typeof startStorage>>) {
  const servers = await Promise.all([
    startConnector(undefined, serveFile),
    startIdentity(),
    startTokenService(botToken),
    startModelServer(),
  ])
  const [connector, identity, tokenService, model] = servers
  const folder = mkdtempSync(join(tmpdir(), 'turnkeep-release-'))
  const clock = createClock(join(folder, 'clock'))
  const settings = {
    ...{ ...storage.settings, ...identity.settings, ...model.settings, ...clock.settings },
    NODE_OPTIONS: `${identity.settings.NODE_OPTIONS} ${clock.settings.NODE_OPTIONS}`,
    TOKEN_SERVICE_ENDPOINT: tokenService.url,
    MODEL_CONTEXT_TOKENS: '1000000',
    EFFECTS: join(folder, 'effects'),
  }
  writeFileSync(settings.EFFECTS, '')
  const hosts: Host[] = []

  async function call(method: string, path: string, body?: unknown, headers = {}) {
    const response = await fetch(`${hosts.at(-1).url}/api/${path}`, {
      method,
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify(body),
    })
    const text = await response.text()
    return { status: response.status, body: text ? JSON.parse(text) : undefined }
  }
  async function ok(...request: Parameters<typeof call>) {
    const { status, body } = await call(...request)
    if (status >= 300) throw new Error(`${request[0]} ${request[1]} gave ${status}: ${JSON.stringify(body)}`)
    return body
  }
  async function post(activity: Activity) {
    const token = await identity.sign({ serviceurl: activity.serviceUrl, exp: clock.now() / 1000 + 3600 })
    return ok('POST', 'messages', activity, { authorization: `Bearer ${token}` })
  }
  const activities = ({ id, user }: Partial<Chat> = {}) => teamsChat(connector.url, 'personal', user, id)
  const thread = async ({ id }: Chat) =>
    (await ok('GET', `threads?conversationId=${encodeURIComponent(id)}`)).threads[0]
  const hears = ({ id }: Chat, text: string) =>
    waitFor(() => connector.texts(id).some((said) => said?.includes(text)), `a reply with "${text}"`)
  const effects = () => readFileSync(settings.EFFECTS, 'utf8').split('\n')

  return {
    ...{ storage, connector, tokenService, model, folder, clock, settings, call, ok, post, activities, thread, hears },
    /** Requests go to the host that was started last. */
    async startHost(agent: string, more = {}, start = startHost) {
      hosts.push(await start({ agent, settings: { ...settings, ...more } }))
      return hosts.at(-1)
    },
    /** Sends a message, waits for a reply with that text, and gives the message. */
    async say(chat: Chat, text: string, reply: string) {
      const message = activities(chat).message(text, { id: crypto.randomUUID() })
      await post(message)
      await hears(chat, reply)
      return message
    },
    attachment: (name: string, contentType: string, bytes: Buffer) => ({
      ...{ name, contentType },
      contentUrl: `${connector.url}/v3/attachments/${bytes.toString('base64url')}/views/original`,
    }),
    /** Presses a button of a card. */
    click: (chat: Chat, { type, verb, data }: Activity) =>
      post(activities(chat).invoke('adaptiveCard/action', { action: { type, verb, data } })),
    rate(chat: Chat, replyToId: string, reaction: string, feedbackText?: string) {
      const value = { actionName: 'feedback', actionValue: { reaction, feedback: JSON.stringify({ feedbackText }) } }
      return post(activities(chat).invoke('message/submitAction', value, { replyToId }))
    },
    /** Posts what `useChat` would, and gives the stream's text. */
    useChat: async (id: string, text: string, trigger = 'submit-message') => {
      const messages = [{ id: text.replace(/\W/g, ''), role: 'user', parts: [{ type: 'text', text }] }]
      return (await hosts.at(-1).post('/api/chat', { id, messages, trigger })).text()
    },
    ask: (input: unknown, previous?: { id: string }, more = {}, headers = {}) =>
      ok('POST', 'v1/responses', { input, previous_response_id: previous?.id, ...more }, headers),
    reaches: (chat: Chat, status: string) =>
      waitFor(() => thread(chat).then((found) => found?.status === status && found), `a thread to be ${status}`),
    executions: async (chat: Chat) => (await ok('GET', `threads/${(await thread(chat)).id}/executions`)).executions,
    effects,
    /** How often a side effect has happened on this stage. */
    count: (label: string) => effects().filter((line) => line === label).length,
    async stop() {
      await Promise.all(hosts.map((host) => host.kill()))
      await Promise.all([storage, ...servers].map((server) => server.stop()))
      rmSync(folder, { recursive: true, force: true })
    },
  }
}
