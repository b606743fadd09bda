// Each scenario is written down call by call in transcripts/, so that a change of protocol shows as a diff.
// To accept one: UPDATE_TRANSCRIPTS=1 npx jest transcripts
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { z } from 'zod'
import { createEngine } from '../../src/engine/engine'
import { openHead } from '../../src/record/format/stored-head'
import { MemoryStorage } from '../../src/storage'
import { Host } from '../../src/testing/virtual/host'
import { VirtualQueue } from '../../src/testing/virtual/queue'
import { Timeline } from '../../src/testing/virtual/timeline'

const ann = { id: 'ann' }
const usage = { inputTokens: 1, outputTokens: 1 }

function describeHead({ work, inbox, active, ledger, outbox }) {
  const parts = [
    work.lease ? 'leased' : 'free',
    inbox.waiting.length > 0 && `${inbox.waiting.length} waiting`,
    active && `turn ${active.turn} ${active.status}`,
    ...ledger.open.map(({ toolName, status }) => `${toolName} ${status}`),
    ...outbox.unsent.map(({ turn, status }) => `replies of turn ${turn} ${status}`),
  ]
  return parts.filter(Boolean).join(', ')
}

/** Calls the tool that a message names, and otherwise says how its last call stands. */
function answerTo({ messages }) {
  const { role, content } = messages.at(-1)
  if (role === 'user' && content.startsWith('use ')) {
    const call = { toolName: content.slice(4), input: {} }
    const message = { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'call', ...call }] }
    return { message, text: '', calls: [{ callId: 'call', ...call }], usage }
  }
  const text = /unknown|pending|paid/.exec(JSON.stringify(content))?.[0] ?? 'hello'
  return { message: { role: 'assistant', content: text }, text, calls: [], usage }
}

/** One instance takes the requests, and another the wake-ups. */
async function transcribe(scenario) {
  const time = new Timeline(0)
  const lines = []
  const note = (who, text) => lines.push(`${(time.now / 1000).toFixed(0).padStart(5)} s  ${who.padEnd(8)} ${text}`)
  const storage = new MemoryStorage({ now: () => time.now })
  const network = { time, lossNoticedMs: 0, latencyMs: () => 1, faultAt: () => undefined }
  const queue = new VirtualQueue({
    ...{ time, hiddenMs: 600_000, onError: (error) => note('queue', String(error)) },
    worker: () => ({
      host: worker.host,
      wake: (message) => (note('worker', 'takes a wake-up'), worker.engine.wake(message)),
    }),
  })
  let ids = 0
  const cards = []

  function start(name) {
    const host = new Host(network, name)
    const paying = (options, takesMs) => ({
      ...{ inputSchema: z.object({}), ...options },
      execute: () => host.call('tool', 'pay', () => (note(name, 'pays'), 'paid'), { takesMs }),
    })
    const write = async (changes, options) => {
      const results = await storage.write(changes, options)
      const { status } = results.get(Object.keys(changes)[0])
      const head = changes['heads/chat'] && openHead(changes['heads/chat'], '')
      if (head) note(name, status === 'succeeded' ? `commits: ${describeHead(head)}` : 'loses a commit, and reads')
      return results
    }
    const engine = createEngine({
      agent: {
        tools: {
          pay: paying({ timeoutSeconds: 5 }, 2000),
          dawdle: paying({ timeoutSeconds: 5 }, 20_000),
          refund: paying({ timeoutSeconds: 60, needsApproval: true }, 1000),
        },
      },
      threadStorage: host.reach(
        Object.assign(Object.create(storage), {
          ...Object.fromEntries(['read', 'delete', 'list'].map((call) => [call, storage[call].bind(storage)])),
          write,
        }),
      ),
      queue: {
        send: (message, seconds) => (
          note(name, `sends a wake-up, due in ${seconds} s`),
          queue.from(host).send(message, seconds)
        ),
        delete: (receipt) => (note(name, 'deletes its wake-up'), queue.from(host).delete(receipt)),
      },
      channel: {
        render: async (reply) => [{ body: reply }],
        send: (_address, reply) => {
          if (reply.kind === 'approval') cards.push(reply)
          return host.call(
            'connector',
            'send',
            () => (note(name, `replies: ${reply.text ?? `a card (${reply.kind})`}`), {}),
          )
        },
      },
      callModel: (request) =>
        host.call('model', 'step', () => (note(name, 'asks the model'), answerTo(request)), { takesMs: 1000 }),
      clock: host.clock,
      ids: { next: (length) => String(++ids).padStart(length, '0') },
      log: () => undefined,
      leaseSeconds: 30,
    })
    return { host, engine }
  }
  const [request, worker] = [start('request'), start('worker')]

  const say = (text) => {
    note('user', `says: ${text}`)
    const conversation = { channelId: 'test', conversationId: 'chat', user: ann }
    const submission = { threadId: 'chat', kind: 'message', body: { text }, user: ann, conversation, address: {} }
    void request.engine.submit(submission, { runForMs: 8000 }).then(() => note('request', 'acknowledges'))
  }
  // The AI SDK's schemas are loaded on first use, which takes real time that the timeline knows nothing of.
  await import('../../src/agent/model/ai-sdk-model')
  const playing = scenario({ say, note, cards, request, wait: (seconds) => time.sleep(seconds * 1000) })
  await time.run()
  await playing
  return `${lines.join('\n')}\n`
}

test.each(
  Object.entries({
    'plain-turn': async ({ say }) => say('hello'),

    async takeover({ say, wait, note, request }) {
      say('use pay')
      await wait(2)
      note('request', 'dies')
      request.host.crash()
    },

    async approval({ say, wait, note, cards, request }) {
      say('use refund')
      await wait(100)
      note('user', 'approves')
      await request.engine.settle('chat', {
        kind: 'approval',
        executionId: cards[0].executionId,
        approved: true,
        by: ann,
        runForMs: 8000,
      })
    },

    'late-result': async ({ say }) => say('use dawdle'),
  }),
)('%s goes as its transcript says', async (name, scenario) => {
  const file = join(__dirname, 'transcripts', `${name}.txt`)
  const transcript = await transcribe(scenario)
  if (process.env.UPDATE_TRANSCRIPTS) writeFileSync(file, transcript)
  expect(transcript).toBe(readFileSync(file, 'utf8'))
})
