// One model step through the AI SDK. It is given the tools' descriptions only: running them is the ledger's job.
import {
  APICallError,
  asSchema,
  jsonSchema,
  experimental_streamLanguageModelCall as streamModelCall,
  type ContentPart,
  type LanguageModel,
  type ToolSet,
} from 'ai'
import { toResponseMessages } from 'ai/internal'
import { messageOf } from '../../errors'
import { ModelError, type ModelAnswer, type ModelRequest } from './ports'

export { asSchema }

const described = new WeakMap<ModelRequest['tools'], ToolSet>()

function describe(tools: ModelRequest['tools']): ToolSet {
  const set =
    described.get(tools) ??
    Object.fromEntries(
      Object.entries(tools).map(([name, tool]) => {
        const { description, title, strict, inputExamples, providerOptions } = tool as ToolSet[string]
        // Without a validator, so that the arguments come back as the model wrote them.
        const inputSchema = jsonSchema(() => asSchema(tool.inputSchema).jsonSchema)
        return [name, { description, title, strict, inputExamples, providerOptions, inputSchema } as ToolSet[string]]
      }),
    )
  described.set(tools, set)
  return set
}

function retryAfterMs(headers: Record<string, string> = {}): number | undefined {
  const after = headers['retry-after'] ?? ''
  const candidates = [
    parseFloat(headers['retry-after-ms'] ?? ''),
    Number(after || NaN) * 1000,
    Date.parse(after) - Date.now(),
  ]
  return candidates.find((ms) => ms >= 0)
}

function classify(error: unknown): ModelError {
  if (error instanceof ModelError) return error
  const call = APICallError.isInstance(error) ? error : undefined
  const status = call?.statusCode
  const message = `${status ? `The model answered ${status}` : 'The model call failed'}: ${messageOf(error)}`
  const said = `${call?.responseBody ?? ''} ${message} ${String((error as { code?: unknown } | undefined)?.code)}`
  if (status === 408 || status === 409 || status === 429 || (status ?? 0) >= 500) {
    return new ModelError('unavailable', message, retryAfterMs(call?.responseHeaders))
  }
  if (/content[_ ]filter|ResponsibleAIPolicyViolation/i.test(said)) return new ModelError('filtered', message)
  if (status === 413 || /context[_ ](length|window|size)|too many tokens|prompt is too long/i.test(said)) {
    return new ModelError('overflow', message)
  }
  const invalid = /^AI_(Invalid(Prompt|Argument|MessageRole)|MissingToolResults|Unsupported|LoadAPIKey)/
  const refused = (status ?? 0) >= 400 || invalid.test((error as Error | undefined)?.name ?? '')
  return new ModelError(refused ? 'refused' : 'unavailable', message)
}

async function step(model: LanguageModel, request: ModelRequest): Promise<ModelAnswer> {
  const { instructions, messages, tools, signal } = request
  let content: readonly ContentPart<ToolSet>[] = []
  // `streamText` wraps this call in a loop of its own, which triples the time spent on each chunk.
  // Neither this nor `ai/internal` is a stable API, so package.json names one version of the SDK.
  const { stream } = await streamModelCall({
    ...{ model, instructions, messages },
    tools: Object.keys(tools).length > 0 ? describe(tools) : undefined,
    allowSystemInMessages: true,
    abortSignal: signal,
    onLanguageModelCallEnd: (event) => void (content = event.content),
    // The SDK would fetch a file's URL from inside our network. The model's service may do so from its own.
    download: (files) => Promise.resolve(files.map(() => null)),
  })

  const answer: ModelAnswer = { message: undefined, text: '', calls: [], usage: { inputTokens: 0, outputTokens: 0 } }
  let whole = false
  for await (const part of stream) {
    request.onChunk(part.type === 'text-delta' ? part.text : '')
    if (part.type === 'model-call-start')
      answer.warnings = part.warnings.map((w) => ('feature' in w ? w.feature : w.type))
    if (part.type === 'error') throw part.error
    if (part.type === 'text-delta') answer.text += part.text
    if (part.type === 'tool-call' && !part.providerExecuted) {
      answer.calls.push({
        callId: part.toolCallId,
        toolName: part.toolName,
        input: part.input,
        malformed: part.invalid,
      })
    }
    if (part.type === 'model-call-end') {
      const { finishReason, rawFinishReason, usage } = part
      if (finishReason === 'content-filter') throw new ModelError('filtered', 'The content filter stopped the answer.')
      whole = ['stop', 'tool-calls', 'length'].includes(finishReason) || (finishReason === 'other' && !!rawFinishReason)
      answer.usage = { inputTokens: usage.inputTokens ?? 0, outputTokens: usage.outputTokens ?? 0 }
    }
  }
  if (!whole) throw new ModelError('unavailable', 'The answer was cut off.')
  const said = await toResponseMessages({ content: [...content], tools: undefined })
  return { ...answer, message: said.find(({ role }) => role === 'assistant') }
}

export function callAiSdk(model: LanguageModel, request: ModelRequest): Promise<ModelAnswer> {
  return step(model, request).catch((error: unknown) => Promise.reject(classify(error)))
}
