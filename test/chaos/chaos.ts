// `npm run chaos`: kills and pauses real hosts under load on Azurite or Cosmos, and counts what was lost or repeated.
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { startConnector } from '../support/connector'
import { startStorage } from '../support/host'
import { sendJson, startJsonServer } from '../support/json-server'
import { echoScript, startModelServer } from '../support/model-server'
import { startFleet } from './fleet'

const HOSTS = 3
const CONVERSATIONS = 12
/** If killed workers took both a wake-up and its spare, they come back after ten minutes. */
const DRAIN_MS = 12 * 60_000

const jobOf = (text = '') => /job-\d+/.exec(text)?.[0]
const extra = (list: unknown[]) => list.length - new Set(list).size

async function main(seconds: number, provider: 'blob' | 'cosmos') {
  const charges: string[] = []
  const bank = await startJsonServer<{ job: string }>(async ({ job }, _request, response) => {
    charges.push(job)
    await sleep(300)
    sendJson(response, 200, {})
  })
  const model = await startModelServer((request) => {
    const { toolCalls } = echoScript(request)
    const outcome = request.last.text.includes('"unknown"') ? 'is in doubt' : 'is done'
    const text = `${jobOf(request.userText)} ${request.userText.startsWith('[Turnkeep]') ? 'has news' : outcome}`
    return { delayMs: 100, ...(toolCalls ? { toolCalls } : { text }) }
  })
  const [storage, connector] = await Promise.all([startStorage(provider), startConnector()])
  const settings = { ...storage.settings, ...model.settings, BANK_URL: bank.url }
  const fleet = await startFleet(HOSTS, { agent: join(__dirname, 'agent.cjs'), settings })

  const acknowledged: string[] = []
  let jobs = 0
  let redeliveries = 0
  const endAt = Date.now() + seconds * 1000
  /** As Bot Service does, it sends an activity again, under the same id, until it is acknowledged. */
  async function converse(conversation: string) {
    while (Date.now() < endAt) {
      const job = `job-${++jobs}`
      const verb = ['say', 'charge', 'charge_slowly'][jobs % 3]
      const activity = connector.activity(conversation, `${verb} ${JSON.stringify({ job })}`)
      while (
        !(
          await fleet
            .any()
            .post('/api/messages', activity)
            .catch(() => undefined)
        )?.ok
      ) {
        redeliveries++
        await sleep(200)
      }
      acknowledged.push(job)
      await sleep(Math.random() * 4000)
    }
  }
  async function harm() {
    while (Date.now() < endAt) await sleep(1000 + Math.random() * 1000).then(fleet.strike)
  }
  await Promise.all([harm(), ...Array.from({ length: CONVERSATIONS }, (_, n) => converse(`conversation-${n}`))])

  async function threads() {
    const { threads } = await (await fleet.any().get('/api/threads?limit=100')).json()
    return threads as { id: string; waitingInputs: number }[]
  }
  const unanswered = () => {
    const answered = new Set(connector.texts().map(jobOf))
    return acknowledged.filter((job) => !answered.has(job))
  }
  const quietAt = Date.now()
  while (unanswered().length > 0 && Date.now() < quietAt + DRAIN_MS) await sleep(500)
  const drainSeconds = Math.round((Date.now() - quietAt) / 1000)

  const inputs: string[] = []
  let unknown = 0
  let takeovers = 0
  for (const { id } of await threads()) {
    const { turns } = await (await fleet.any().get(`/api/threads/${id}/export`)).json()
    for (const { event } of turns.flatMap(({ events }) => events)) {
      if (event.type === 'input' && event.kind === 'message') inputs.push(jobOf(event.text))
      if (event.type === 'toolEnd' && event.status === 'unknown') unknown++
      if (event.type === 'retry' && event.cause === 'takeover') takeovers++
    }
  }
  const faults = {
    'Acknowledged inputs lost': new Set([...unanswered(), ...acknowledged.filter((job) => !inputs.includes(job))]).size,
    'Inputs with a second turn': extra(inputs),
    'Effects repeated': extra(charges),
  }
  const figures = {
    'Hosts killed': fleet.kills,
    'Hosts paused past their lease': fleet.pauses,
    'Inputs acknowledged': acknowledged.length,
    Redeliveries: redeliveries,
    'Turns taken over': takeovers,
    Effects: charges.length,
    'Outcomes shown as unknown': unknown,
    'Replies repeated': extra(connector.texts()),
    'Seconds from the last fault to the last reply': drainSeconds,
  }
  for (const [name, count] of Object.entries({ ...figures, ...faults })) console.log(`${name}: ${count}`)

  await fleet.stop()
  await Promise.all([storage, connector, model, bank].map((part) => part.stop()))
  process.exitCode = Object.values(faults).some((count) => count > 0) ? 1 : 0
}

const { seconds, provider } = parseArgs({
  options: { seconds: { type: 'string', default: '120' }, provider: { type: 'string', default: 'blob' } },
}).values
if (!(Number(seconds) > 0)) throw new Error('--seconds takes a number above 0.')
if (provider !== 'blob' && provider !== 'cosmos') throw new Error('--provider takes blob or cosmos.')
void main(Number(seconds), provider)
