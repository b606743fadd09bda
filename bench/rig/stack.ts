import { startConnector } from '../../test/support/connector'
import { azuriteConnectionString } from '../../test/support/emulators'
import { startFaultProxy } from '../../test/support/fault-proxy'
import { startStorage } from '../../test/support/host'
import { startModelServer, type ModelRequest } from '../../test/support/model-server'
import { teamsChat } from '../../test/support/teams-activities'

export const providers = ['blob', 'cosmos'] as const
export type Stack = Awaited<ReturnType<typeof startStack>>
export type Chat = ReturnType<Stack['chat']>

const prose = (sentence: string) => `${sentence.repeat(8).slice(0, 399)}.`
export const QUESTION = prose('The printer on the third floor has stopped again, and the report is due. ')
export const ANSWER = prose('Please switch it off, wait for half a minute, and then try the job again. ')

let texts = 0
/** A text that repeats is stored once, which a real conversation would not gain from. */
const unique = (text: string) =>
  text.length < 400 ? text : `${text.slice(0, 390)} ${String(++texts).padStart(9, '0')}`

/** A message that makes the model call a tool so many times, one call a step, before it answers. */
export const toolRequest = (name: string, steps = 1) => `${name} ${steps} ${QUESTION}`.slice(0, 400)

function nextCall({ userText, messages }: ModelRequest) {
  const [, name, steps] = /^(\w+) (\d+) /.exec(userText) ?? []
  const made = (messages.length - 1 - messages.findLastIndex(({ role }) => role === 'user')) / 2
  return made < Number(steps) ? { name, input: { query: `printer ${made}` }, id: `call_${made}` } : undefined
}

/** Fresh emulators behind counting proxies, the model stub and the connector: all that a contender talks to. */
export async function startStack(provider: (typeof providers)[number]) {
  const emulators = await startStorage(provider)
  const { azurite, cosmos } = emulators
  const blob = await startFaultProxy({ service: 'blob', port: azurite.blobPort })
  const queue = await startFaultProxy({ service: 'queue', port: azurite.queuePort })
  const storage = cosmos ? await startFaultProxy({ service: 'cosmos', port: cosmos.port }) : blob

  const model = await startModelServer((request) => {
    // Thousands of long prompts would fill this process.
    model.requests.length = 0
    stack.onPrompt?.(request)
    const call = nextCall(request)
    return call ? { toolCalls: [call] } : { text: unique(ANSWER), delayMs: stack.modelMs }
  })

  const waiting = new Map<string, ((text: string) => void)[]>()
  const connector = await startConnector(({ conversationId, activity, method }) => {
    connector.calls.length = 0
    if (activity?.attachments) stack.onCard?.(activity.attachments[0].content)
    else if (activity?.type === 'message' && method === 'POST') waiting.get(conversationId)?.shift()?.(activity.text)
  })

  const stack = {
    ...{ provider, storage, queue },
    modelMs: 0,
    onPrompt: undefined as ((request: ModelRequest) => unknown) | undefined,
    onCard: undefined as ((card: object) => unknown) | undefined,
    /** Past the proxies. */
    directSettings: emulators.settings,
    settings: {
      ...emulators.settings,
      ...model.settings,
      AzureWebJobsStorage: azuriteConnectionString({ blobPort: blob.port, queuePort: queue.port }),
      ...(cosmos && { COSMOS_ENDPOINT: storage.url }),
    },

    setLatency(ms: number) {
      storage.latencyMs = queue.latencyMs = ms
    },

    /** A one-to-one Teams chat. */
    chat() {
      const { id, message, invoke } = teamsChat(connector.url)
      waiting.set(id, [])
      /** Resolves when the next reply reaches the connector. A failed turn is quick and cheap, and must not count. */
      const nextReply = async () => {
        const text = await new Promise((resolve) => waiting.get(id).push(resolve))
        if (!String(text).startsWith(ANSWER.slice(0, 390)))
          throw new Error(`The reply was not the model's answer: ${text}`)
      }
      return { id, invoke, message: (text: string) => message(unique(text)), nextReply }
    },

    /** What some work asks of storage and the queue. */
    async count(work: () => Promise<unknown>) {
      storage.reset()
      queue.reset()
      await work()
      const { write, delete: deletes, read, list, total, bytesUp } = storage.counts
      return { writes: write + deletes, reads: read + list, total, bytes: bytesUp, messages: queue.counts.write }
    },

    async stop() {
      await Promise.all([...new Set([blob, queue, storage]), model, connector].map((server) => server.stop()))
      await emulators.stop()
    },
  }
  return stack
}
