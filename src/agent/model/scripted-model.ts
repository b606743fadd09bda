import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { nextMove, type ModelV4, type Move } from './scripted-moves'

type StreamPart = Awaited<ReturnType<ModelV4['doStream']>>['stream'] extends ReadableStream<infer Part> ? Part : never

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
}
const finishReason = (move: Move) => ({ unified: 'text' in move ? 'stop' : 'tool-calls', raw: undefined }) as const
const toolCall = ({ toolName, input }: { toolName: string; input: string }) =>
  ({ type: 'tool-call', toolCallId: `call_${randomUUID().slice(0, 8)}`, toolName, input }) as const

async function* streamParts(move: Move): AsyncGenerator<StreamPart> {
  yield { type: 'stream-start', warnings: [] }
  if ('text' in move) {
    yield { type: 'text-start', id: 'text' }
    const words = move.text.split(/(?<=\s)/)
    // At most a dozen pieces: enough to see it stream, never enough to wait for.
    const size = Math.ceil(words.length / 12)
    for (let at = 0; at < words.length; at += size) {
      yield { type: 'text-delta', id: 'text', delta: words.slice(at, at + size).join('') }
      await sleep(10)
    }
    yield { type: 'text-end', id: 'text' }
  } else {
    yield toolCall(move)
  }
  yield { type: 'finish', finishReason: finishReason(move), usage }
}

/** Stands in for a model on a developer's machine, so that an agent's tools can be tried with no account. */
export const scriptedModel: ModelV4 = {
  specificationVersion: 'v4',
  provider: 'turnkeep',
  modelId: 'scripted',
  supportedUrls: {},
  async doGenerate(options) {
    const move = nextMove(options)
    const content = ['text' in move ? ({ type: 'text', text: move.text } as const) : toolCall(move)]
    return { content, finishReason: finishReason(move), usage, warnings: [] }
  },
  async doStream(options) {
    const parts = streamParts(nextMove(options))
    const stream = new ReadableStream<StreamPart>({
      async pull(controller) {
        const { done, value } = await parts.next()
        if (done) controller.close()
        else controller.enqueue(value)
      },
    })
    return { stream }
  },
}
