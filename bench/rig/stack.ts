import { EventEmitter, on } from 'node:events'
import { startConnector, type Activity } from '../../test/support/connector'
import { azuriteConnectionString } from '../../test/support/emulators'
import { startFaultProxy } from '../../test/support/fault-proxy'
import { startStorage } from '../../test/support/host'
import { startModelServer, type ModelAnswer, type ModelRequest } from '../../test/support/model-server'
import { teamsChat } from '../../test/support/teams-activities'
import { answerTo, isAnswer, unique } from './model-script'
import { startPostgres } from './postgres'

export { ANSWER, QUESTION, toolRequest } from './model-script'

export const providers = ['blob', 'cosmos'] as const
export type Provider = (typeof providers)[number] | 'postgres'
export type Stack = Awaited<ReturnType<typeof startStack>>
export type Chat = ReturnType<Stack['chat']>

async function startAzure(provider: (typeof providers)[number]) {
  const emulators = await startStorage(provider)
  const { azurite, cosmos } = emulators
  const blob = await startFaultProxy({ service: 'blob', port: azurite.blobPort })
  const queue = await startFaultProxy({ service: 'queue', port: azurite.queuePort })
  const storage = cosmos ? await startFaultProxy({ service: 'cosmos', port: cosmos.port }) : blob
  return {
    ...{ storage, queue },
    /** Past the proxies. */
    directSettings: emulators.settings,
    settings: {
      ...emulators.settings,
      AzureWebJobsStorage: azuriteConnectionString({ blobPort: blob.port, queuePort: queue.port }),
      ...(cosmos && { COSMOS_ENDPOINT: storage.url }),
    } as Record<string, string>,
    async stop() {
      await Promise.all([...new Set([blob, queue, storage])].map((server) => server.stop()))
      await emulators.stop()
    },
  }
}

/** Fresh storage behind counting proxies, the model stub and the connector: all that a contender talks to. */
export async function startStack(provider: Provider) {
  // PostgreSQL has no queue beside it, and its proxy counts only bytes.
  const backend = (await (provider === 'postgres' ? startPostgres() : startAzure(provider))) as Awaited<
    ReturnType<typeof startAzure>
  >
  const { storage, queue, directSettings } = backend
  const proxies = [storage, queue].filter(Boolean)

  const model = await startModelServer((request) => {
    // Thousands of long prompts would fill this process.
    model.requests.length = 0
    stack.onPrompt?.(request)
    return { ...answerTo(request), delayMs: stack.modelMs, ...stack.modelDoes }
  })

  const chats = new EventEmitter().setMaxListeners(0)
  const connector = await startConnector(({ conversationId, activity, method }) => {
    connector.calls.length = 0
    if (activity && method === 'POST') chats.emit(conversationId, activity)
  })

  const stack = {
    ...{ provider, storage, queue, directSettings },
    settings: { ...backend.settings, ...model.settings },
    modelMs: 0,
    /** Added to each of the model's answers. */
    modelDoes: {} as ModelAnswer,
    onPrompt: undefined as ((request: ModelRequest) => unknown) | undefined,

    setLatency(ms: number) {
      for (const proxy of proxies) proxy.latencyMs = ms
    },

    /** A one-to-one Teams chat. */
    chat() {
      const { id, message, invoke } = teamsChat(connector.url)
      const waiting: ((text: string) => void)[] = []
      let answers = 0
      chats.on(id, ({ type, text, attachments }: Activity) => {
        if (type !== 'message' || attachments?.length) return
        if (isAnswer(text)) answers++
        waiting.shift()?.(text)
      })
      return {
        id,
        /** The click on a card's Approve button. */
        approval(card: Activity) {
          const data = JSON.parse(/"data":(\{[^{}]*"approved":true[^{}]*\})/.exec(JSON.stringify(card))[1])
          return invoke('adaptiveCard/action', { action: { type: 'Action.Execute', verb: data.verb, data } })
        },
        message: (text: string, fields = {}) => message(unique(text), fields),
        /** How many of the model's answers have reached the connector. */
        answers: () => answers,
        /** Resolves when the next reply reaches the connector, and fails if that is not the model's answer. */
        async nextReply() {
          const text = await new Promise((resolve) => waiting.push(resolve))
          if (!isAnswer(text)) throw new Error(`The reply was not the model's answer: ${text}`)
        },
        /** The next activity to reach the connector that passes the test. */
        async next(test: (activity: Activity) => unknown): Promise<Activity> {
          for await (const [activity] of on(chats, id)) if (test(activity)) return activity
        },
      }
    },

    /** What some work asks of storage and the queue. */
    async count(work: () => Promise<unknown>) {
      for (const proxy of proxies) proxy.reset()
      await work()
      const { write, delete: deletes, read, list, total, bytesUp } = storage.counts
      return { writes: write + deletes, reads: read + list, total, bytes: bytesUp, messages: queue?.counts.write }
    },

    stop: () => Promise.all([model.stop(), connector.stop(), backend.stop()]),
  }
  return stack
}
