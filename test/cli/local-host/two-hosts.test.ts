import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { startConnector, type Connector } from '../../support/connector'
import { startHost, startStorage, waitFor, type Host } from '../../support/host'
import { echoScript, startModelServer, type ModelServer } from '../../support/model-server'

const providers = ['blob', 'cosmos'] as const
const agent = join(__dirname, 'fixtures', 'working-agent.cjs')
const folder = mkdtempSync(join(tmpdir(), 'turnkeep-effects-'))
const effectsFile = join(folder, 'effects')
const patience = 120_000

let connector: Connector
let model: ModelServer
const stacks: Record<string, { settings: Record<string, string>; hosts: Host[]; stop(): Promise<void> }> = {}
const slowAnswers: Record<string, { status: number; ms: number }> = {}

const runsOf = (job: string) =>
  readFileSync(effectsFile, 'utf8')
    .split('\n')
    .filter((line) => line === job).length
const modelCalls = (text: string) => model.requests.filter(({ last }) => last.text === text).length
const say = (host: Host, conversation: string, text: string) =>
  host.post('/api/messages', connector.activity(conversation, text))

async function turnsOf(host: Host, conversation: string) {
  const { threads } = await (await host.get(`/api/threads?conversationId=${conversation}`)).json()
  expect(threads).toHaveLength(1)
  const turns = []
  let cursor = ''
  do {
    const page = await (
      await host.get(`/api/threads/${threads[0].id}/turns${cursor && `?cursor=${encodeURIComponent(cursor)}`}`)
    ).json()
    turns.push(...page.turns)
    cursor = page.cursor
  } while (cursor)
  return turns
}

/** Replies keep their order, so once this one is in, any repeat of an earlier one would be too. */
async function repliesBeforeProbe(host: Host, conversation: string) {
  await say(host, conversation, 'probe')
  await waitFor(() => connector.texts(conversation).includes('Echo: probe'), 'the reply to the probe', patience)
  return connector.texts(conversation).slice(0, -1)
}

beforeAll(async () => {
  writeFileSync(effectsFile, '')
  connector = await startConnector()
  model = await startModelServer((request) => {
    const { text } = request.last
    const stalls = text.startsWith('stall') && modelCalls(text) === 1
    return { ...echoScript(request), delayMs: stalls ? 600_000 : text.startsWith('think') ? 20_000 : 0 }
  })
  await Promise.all(
    providers.map(async (provider) => {
      const storage = await startStorage(provider)
      const settings = { ...storage.settings, ...model.settings, EFFECTS_FILE: effectsFile }
      stacks[provider] = { settings, hosts: [], stop: storage.stop }
      const hosts = await Promise.all([startHost({ agent, settings }), startHost({ agent, settings })])
      stacks[provider].hosts = hosts
      await Promise.all(hosts.map((host, n) => repliesBeforeProbe(host, `warm-up-${provider}-${n}`)))
    }),
  )

  // The 20-second turns begin here, and run on while the other tests do.
  const timed = async (host: Host, conversation: string, text: string) => {
    const started = Date.now()
    const { status } = await say(host, conversation, text)
    slowAnswers[conversation] = { status, ms: Date.now() - started }
  }
  await Promise.all(
    providers.flatMap((provider) => [
      timed(stacks[provider].hosts[0], `slow-model-${provider}`, `think ${provider}`),
      timed(stacks[provider].hosts[1], `slow-tool-${provider}`, `work {"job":"slow-${provider}","ms":20000}`),
    ]),
  )
})

afterAll(async () => {
  await Promise.all(Object.values(stacks).flatMap(({ hosts }) => hosts.map((host) => host.kill())))
  await Promise.all([connector, model, ...Object.values(stacks)].map((part) => part?.stop()))
  rmSync(folder, { recursive: true })
})

describe.each(providers)('two hosts on %s', (provider) => {
  test('50 messages at once give 50 turns and 50 replies, and /count reaches exactly 50', async () => {
    const { hosts } = stacks[provider]
    const conversation = `burst-${provider}`
    const numbers = Array.from({ length: 50 }, (_, n) => n + 1)

    const answers = await Promise.all(numbers.map((n) => say(hosts[n % 2], conversation, '/count')))

    expect(answers.filter(({ ok }) => !ok)).toEqual([])
    await connector.waitForMessages(conversation, 50, patience)
    const turns = await turnsOf(hosts[0], conversation)
    expect(turns.map(({ turn, finished }) => finished && turn).sort((a, b) => a - b)).toEqual(numbers)
    const replies = await repliesBeforeProbe(hosts[1], conversation)
    expect(replies.map((text) => Number(/\d+/.exec(text)))).toEqual(numbers)
  })

  test('one activity delivered three times is one turn, one tool run and one reply', async () => {
    const [first, second] = stacks[provider].hosts
    const conversation = `redelivery-${provider}`
    const activity = connector.activity(conversation, `work {"job":"${conversation}"}`)

    const racing = await Promise.all([first.post('/api/messages', activity), second.post('/api/messages', activity)])
    await connector.waitForMessages(conversation, 1, patience)
    const late = await second.post('/api/messages', activity)

    expect([...racing, late].map(({ ok }) => ok)).toEqual([true, true, true])
    expect(await repliesBeforeProbe(first, conversation)).toEqual([expect.stringContaining(`finished ${conversation}`)])
    expect(runsOf(conversation)).toBe(1)
    expect(await turnsOf(second, conversation)).toHaveLength(2)
  })
})

describe.each(providers)('a turn of 20 seconds on %s', (provider) => {
  test.each([
    ['model', `Echo: think ${provider}`, () => modelCalls(`think ${provider}`)],
    ['tool', `finished slow-${provider}`, () => runsOf(`slow-${provider}`)],
  ])(
    'the channel is answered within 10 s, the reply arrives once, and the %s works once',
    async (slow, reply, runs) => {
      const conversation = `slow-${slow}-${provider}`
      expect(slowAnswers[conversation].status).toBeLessThan(300)
      expect(slowAnswers[conversation].ms).toBeLessThan(10_000)

      await connector.waitForMessages(conversation, 1, patience)

      expect(await repliesBeforeProbe(stacks[provider].hosts[0], conversation)).toEqual([
        expect.stringContaining(reply),
      ])
      expect(runs()).toBe(1)
    },
  )
})

describe('kill -9 in mid-turn', () => {
  test.concurrent.each(providers)(
    'on %s the other host finishes the turn, with no new message to prompt it',
    async (provider) => {
      const { settings, hosts } = stacks[provider]
      const conversation = `killed-${provider}`
      const text = `stall ${provider}`
      await Promise.all(hosts.map((host) => host.stop()))
      const brief = { agent, settings: { ...settings, TURN_LEASE_SECONDS: '5' } }
      const [victim, survivor] = (stacks[provider].hosts = await Promise.all([startHost(brief), startHost(brief)]))

      say(victim, conversation, text).catch(() => {})
      await waitFor(() => modelCalls(text) > 0)
      await victim.kill()

      await connector.waitForMessages(conversation, 1, patience)
      expect(await turnsOf(survivor, conversation)).toMatchObject([{ turn: 1, finished: true }])
      expect(await repliesBeforeProbe(survivor, conversation)).toEqual([`Echo: ${text}`])
      expect(modelCalls(text)).toBe(2)
    },
  )
})
