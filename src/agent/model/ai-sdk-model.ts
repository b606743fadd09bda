// One model step through the AI SDK. It is given the tools' descriptions only: running them is the ledger's job.
import {
  asSchema,
  jsonSchema,
  streamText,
  wrapLanguageModel,
  type LanguageModelUsage,
  type ModelMessage,
  type StepResult,
  type ToolSet,
} from 'ai'
import type { LargeNumber } from '../../exact-json'
import type { Usage } from '../../record/views'
import { alternating } from './alternation'
import { answerIn, AnswerText } from './answer-text'
import { classifyError } from './classify-error'
import { exactArguments } from './exact-arguments'
import { fitPrompt } from './fit-prompt'
import { mendCall, saysSomething } from './mend-prompt'
import { partsOf } from './parts'
import { ModelError, type Model, type ModelAnswer, type ModelRequest } from './ports'
import { withoutRefusedTools } from './refused-tools'
import { messagesFor, signed } from './sealed'

const descriptions = new WeakMap<object, ToolSet[string]>()

function describe(tool: ToolSet[string]): ToolSet[string] {
  if (tool.type === 'provider') return { ...tool, execute: undefined, needsApproval: undefined } as ToolSet[string]
  const { description, title, strict, inputExamples, providerOptions } = tool
  // Without a validator, so that the arguments come back as the model wrote them.
  const inputSchema = jsonSchema(() => asSchema(tool.inputSchema).jsonSchema)
  return { description, title, strict, inputExamples, providerOptions, inputSchema } as ToolSet[string]
}

function describeAll(tools: ModelRequest['tools']): ToolSet {
  const entries = Object.entries(tools).map(([name, tool]) => {
    if (!descriptions.has(tool)) descriptions.set(tool, describe(tool as ToolSet[string]))
    return [name, descriptions.get(tool)]
  })
  return Object.fromEntries(entries) as ToolSet
}

/** What the SDK would drop of a stream. */
interface Heard {
  /** An error that comes later lacks their `Retry-After`. */
  headers?: Record<string, string>
  /** For each call, in order. */
  largeNumbers: (LargeNumber | undefined)[]
}

function prepare(model: Model, { output, tools }: ModelRequest, heard: Heard): Model {
  return wrapLanguageModel({
    model,
    middleware: {
      // The SDK would fetch a file's URL from inside our network. The model's service may do so from its own.
      overrideSupportedUrls: () => ({ '*/*': [/^/] }),
      // The SDK's own `output` would parse the whole text again at each chunk.
      transformParams: async ({ params }) =>
        output ? { ...params, responseFormat: { type: 'json', schema: await asSchema(output).jsonSchema } } : params,
      wrapStream: async ({ doStream }) => {
        const result = await doStream()
        heard.headers = result.response?.headers
        if (Object.keys(tools).length === 0) return result
        return { ...result, stream: exactArguments(result.stream, model.provider, heard.largeNumbers) }
      },
    },
  })
}

function usageOf({ inputTokens, outputTokens, inputTokenDetails, outputTokenDetails }: LanguageModelUsage): Usage {
  return {
    inputTokens: inputTokens ?? 0,
    outputTokens: outputTokens ?? 0,
    ...(inputTokenDetails.cacheReadTokens && { cachedInputTokens: inputTokenDetails.cacheReadTokens }),
    ...(outputTokenDetails.reasoningTokens && { reasoningTokens: outputTokenDetails.reasoningTokens }),
  }
}

function answerOf(step: StepResult<ToolSet>, { largeNumbers }: Heard): ModelAnswer {
  const { finishReason, rawFinishReason, toolCalls, warnings = [] } = step
  if (finishReason === 'content-filter') throw new ModelError('filtered', 'The content filter stopped the answer.')
  if (finishReason === 'error' || (finishReason === 'other' && !rawFinishReason)) {
    throw new ModelError('unavailable', 'The stream ended before the answer did.')
  }
  const parts = step.response.messages
    .filter(({ role }) => role === 'assistant')
    .flatMap(partsOf)
    .map((part) => (part.type === 'tool-call' && !part.providerExecuted ? mendCall(part) : part))
  const message = { role: 'assistant', content: parts } as ModelMessage
  return {
    message: saysSomething(parts) ? message : undefined,
    text: answerIn(message),
    calls: toolCalls
      .filter((call) => !call.providerExecuted)
      .map(({ toolCallId, toolName, input, invalid }, index) => ({
        callId: toolCallId,
        // Longer than any tool's name, and short enough to store.
        toolName: toolName.slice(0, 100),
        input,
        malformed: invalid,
        large: largeNumbers[index],
      })),
    cutOff: finishReason === 'length',
    ranProviderTools: toolCalls.some((call) => call.providerExecuted),
    warnings: warnings.map((warning) => ('feature' in warning ? warning.feature : warning.type)),
    modelId: step.model.modelId,
    usage: usageOf(step.usage),
  }
}

function withTime(messages: ModelMessage[], time: string | undefined): ModelMessage[] {
  if (time === undefined) return messages
  const last = messages.findLastIndex(({ role }) => role === 'user')
  return messages.toSpliced(Math.max(last, 0), 0, { role: 'user', content: time })
}

async function ask(
  model: Model,
  request: ModelRequest,
  heard: Heard,
  arrange: (messages: ModelMessage[]) => ModelMessage[],
): Promise<ModelAnswer> {
  const { settings, instructions, signal } = request
  const tools = describeAll(request.tools)
  const providerTools = Object.keys(tools).filter((name) => tools[name]?.type === 'provider')
  const { recordInputs = false, recordOutputs = false } = settings?.telemetry ?? {}
  let step: StepResult<ToolSet> | undefined
  const errors: unknown[] = []
  const result = streamText({
    ...settings,
    model: prepare(model, request, heard),
    instructions,
    messages: arrange(fitPrompt(withTime(messagesFor(model, request), request.time), model.provider, providerTools)),
    allowSystemInMessages: true,
    tools,
    abortSignal: signal,
    maxRetries: 0,
    telemetry: { functionId: 'turnkeep', ...settings?.telemetry, recordInputs, recordOutputs },
    onStepEnd: (ended) => void (step = ended),
    // By default both are printed, and either may quote a message.
    onError: ({ error }) => void errors.push(error),
    onWarning: () => undefined,
  })
  const text = new AnswerText()
  for await (const part of result.stream) {
    if (part.type === 'text-start') text.begin(part.providerMetadata)
    if ((part.type === 'tool-call' || part.type === 'tool-result') && part.providerExecuted) text.endParagraph()
    request.onChunk(part.type === 'text-delta' ? text.add(part.text) : '')
  }
  if (errors.length > 0) throw errors[0]
  if (!step) throw new ModelError('unavailable', 'The stream ended before the answer did.')
  const answer = answerOf(step, heard)
  return { ...answer, message: answer.message && signed(answer.message, model, request) }
}

export function callAiSdk(model: Model, request: ModelRequest): Promise<ModelAnswer> {
  return withoutRefusedTools(model, request.tools, (tools) => {
    const heard: Heard = { largeNumbers: [] }
    return alternating(model, (arrange) => ask(model, { ...request, tools }, heard, arrange)).catch((error: unknown) =>
      Promise.reject(classifyError(error, heard.headers)),
    )
  })
}
