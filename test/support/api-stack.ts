import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { EventSourceParserStream } from 'eventsource-parser/stream'
import OpenAI from 'openai'
import { threadIdFor } from '../../src/record/names'
import { startConnector } from './connector'
import { runCommand, startHost, startStorage, waitFor } from './host'
import { echoScript, startModelServer, type ModelScript } from './model-server'

export type Stack = Awaited<ReturnType<typeof startStack>>
export type ApiHost = Awaited<ReturnType<Stack['startHost']>>

/** Storage, a model and a connector, which any number of hosts of the test agent share. */
export async function startStack(provider: 'memory' | 'blob' | 'cosmos', agentFile = 'api-agent.js') {
  const agent = join(__dirname, agentFile)
  const scripts = new Map<string, ModelScript>()
  const [storage, model, connector] = await Promise.all([
    startStorage(provider),
    startModelServer((request) => (scripts.get(request.userText) ?? echoScript)(request)),
    startConnector(),
  ])
  const folder = mkdtempSync(join(tmpdir(), 'turnkeep-api-'))
  const effects = join(folder, 'effects')
  writeFileSync(effects, '')
  const settings = { ...storage.settings, ...model.settings, EFFECTS: effects }
  const hosts = []
  const count = (label: string) =>
    readFileSync(effects, 'utf8')
      .split('\n')
      .filter((line) => line === label).length

  return {
    storage,
    model,
    connector,
    /** What the model does when the user says exactly this. Otherwise it echoes. */
    script: (userText: string, script: ModelScript) => void scripts.set(userText, script),
    /** The messages that the model was last given for this user text, without the instructions. */
    heard: (userText: string) =>
      model.requests
        .findLast((request) => request.userText === userText)
        .messages.filter(({ role }) => role !== 'system')
        .map(({ content }) => content),
    /** How often the tool call with this label has run. */
    count,
    started: (label: string) => waitFor(() => count(label) > 0, `the call "${label}"`),
    release: (label: string) => appendFileSync(effects, `release ${label}\n`),
    command: (name: string, args: string[] = [], own = {}) =>
      runCommand([name, agent, ...args], { settings: { ...settings, ...own } }),
    async startHost(own = {}) {
      const host = await startHost({ agent, settings: { ...settings, ...own } })
      hosts.push(host)
      const openai = new OpenAI({ baseURL: `${host.url}/api/v1`, apiKey: 'unused', maxRetries: 0 })
      /** Calls a route below /api. */
      const call = async (method: string, path: string, body?: unknown) => {
        const response = await fetch(`${host.url}/api/${path}`, { method, body: JSON.stringify(body) })
        return { status: response.status, body: response.status === 204 ? undefined : await response.json() }
      }
      return {
        ...host,
        openai,
        call,
        read: async (path: string) => (await call('GET', path)).body,
        ask: (input, previous?: { id: string }, params = {}, key?: string) =>
          openai.responses.create(
            { input, previous_response_id: previous?.id, ...params },
            { headers: { 'Idempotency-Key': key } },
          ),
        /** Says something to the bot, and gives the thread's id. */
        async say(conversationId: string, text: string, fields = {}) {
          const activity = connector.activity(conversationId, text, fields)
          const { ok } = await host.post('/api/messages', activity)
          if (!ok) throw new Error(`The bot refused "${text}":\n${host.logs()}`)
          return threadIdFor(activity.channelId, conversationId)
        },
      }
    },
    async stop() {
      await Promise.all(hosts.map((host) => host.kill()))
      await Promise.all([storage.stop(), model.stop(), connector.stop()])
      rmSync(folder, { recursive: true, force: true })
    },
  }
}

export async function* serverEvents(response: Response) {
  const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream())
  for await (const { id, data } of events) yield { id, data: JSON.parse(data) }
}

/** The text of a tool call, as the echoing model understands it. */
export const use = (tool: string, input: object = {}) => `${tool} ${JSON.stringify(input)}`
