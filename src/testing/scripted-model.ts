import type { LanguageModel } from 'ai'
import { TurnkeepError } from '../errors'
import type { Message } from '../record/views'
import { isTimeNote } from '../words/time'

type Model = Extract<LanguageModel, { specificationVersion: 'v4' }>
type CallOptions = Parameters<Model['doStream']>[0]
type StreamPart = Awaited<ReturnType<Model['doStream']>>['stream'] extends ReadableStream<infer Part> ? Part : never

export interface ScriptedCall {
  tool: string
  input?: unknown
}

/** A text, one or several tool calls, or a failure: an HTTP status, or an error as if the connection broke. */
export type ScriptedAnswer =
  | string
  | ScriptedCall
  | readonly ScriptedCall[]
  | { status: number; message?: string; retryAfterSeconds?: number }
  | Error

export interface ScriptedPrompt {
  instructions: string
  /** What the model is told of the date, the time and the zone. It is empty when the model is asked for a summary. */
  time: string
  /** Without the instructions and the note of the time. */
  messages: Message[]
  /** That of the last user message. */
  text: string
  /** The names of the tools on offer. */
  tools: string[]
}

export type Script =
  readonly ScriptedAnswer[] | ((prompt: ScriptedPrompt) => ScriptedAnswer | PromiseLike<ScriptedAnswer>)

export type ScriptedModel = Extract<LanguageModel, { specificationVersion: 'v4' }> & {
  /** Every prompt so far, oldest first. */
  readonly prompts: ScriptedPrompt[]
}

const mistakes = new WeakMap<object, unknown>()

/** The engine would take a mistake in a script for a failure of the model, and try again. The test must hear of it. */
export function takeMistake(model: object): unknown {
  const mistake = mistakes.get(model)
  mistakes.delete(model)
  return mistake
}

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
}

const textOf = ({ content }: CallOptions['prompt'][number]): string =>
  typeof content === 'string' ? content : content.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n')

function promptOf({ prompt, tools = [] }: CallOptions): ScriptedPrompt {
  const note = prompt.findLast((message) => message.role === 'user' && isTimeNote(textOf(message)))
  const messages = prompt.filter((message) => message.role !== 'system' && message !== note)
  const last = messages.findLast(({ role }) => role === 'user')
  return {
    instructions: prompt.flatMap((message) => (message.role === 'system' ? message.content : [])).join('\n\n'),
    time: note ? textOf(note) : '',
    messages,
    text: last ? textOf(last) : '',
    tools: tools.map(({ name }) => name),
  }
}

const isCall = (answer: unknown): answer is ScriptedCall => typeof (answer as ScriptedCall)?.tool === 'string'
// Under Jest, Node's own errors are no instances of the test's `Error`.
const isError = (answer: unknown): answer is Error => Object.prototype.toString.call(answer) === '[object Error]'

function checked(answer: ScriptedAnswer): ScriptedAnswer {
  const isRefusal = (answer as { status: number })?.status >= 400
  if (typeof answer === 'string' || isError(answer) || isRefusal || [answer].flat().every(isCall)) return answer
  const forms = 'a text, { tool, input }, a list of such calls, { status: 429 } or an Error'
  throw new TurnkeepError('invalid_script', `A scripted answer is ${forms}. This is not: ${JSON.stringify(answer)}`)
}

/** A model that gives the answers of a list, one for each step, or those of a function. */
export function scriptedModel(script: Script): ScriptedModel {
  const prompts: ScriptedPrompt[] = []
  if (typeof script !== 'function') {
    if (!Array.isArray(script))
      throw new TurnkeepError('invalid_script', 'A script is a list of answers, or a function.')
    script.forEach(checked)
  }

  async function nextAnswer(prompt: ScriptedPrompt): Promise<ScriptedAnswer> {
    const number = prompts.push(prompt)
    if (typeof script === 'function') return checked(await script(prompt))
    if (number <= script.length) return script[number - 1] as ScriptedAnswer
    const about = prompt.messages.at(-1)?.role === 'tool' ? "a tool's result, after " : ''
    throw new TurnkeepError(
      'script_ended',
      `The scripted model has run out: it has ${script.length} of the ${number} answers needed so far. ` +
        `Add one for ${about}${JSON.stringify(prompt.text.slice(0, 200))}.`,
    )
  }

  async function generate(options: CallOptions) {
    const answer = await nextAnswer(promptOf(options)).catch((mistake: unknown) => {
      mistakes.set(model, mistake)
      throw mistake
    })
    if (isError(answer)) throw answer
    if (typeof answer !== 'string' && 'status' in answer) {
      const { status: statusCode, message = 'A scripted failure.', retryAfterSeconds } = answer
      const responseHeaders = retryAfterSeconds === undefined ? undefined : { 'retry-after': `${retryAfterSeconds}` }
      const { APICallError } = await import('ai')
      throw new APICallError({ message, statusCode, responseHeaders, url: 'scripted:', requestBodyValues: {} })
    }
    const call = ({ tool, input = {} }: ScriptedCall, index: number) =>
      ({
        type: 'tool-call',
        toolCallId: `call_${prompts.length}_${index}`,
        toolName: tool,
        input: JSON.stringify(input),
      }) as const
    const content = typeof answer === 'string' ? [{ type: 'text', text: answer } as const] : [answer].flat().map(call)
    const finishReason = { unified: typeof answer === 'string' ? 'stop' : 'tool-calls', raw: undefined } as const
    return { content, finishReason, usage, warnings: [] }
  }

  const model: ScriptedModel = {
    specificationVersion: 'v4',
    provider: 'turnkeep',
    modelId: 'scripted',
    supportedUrls: {},
    prompts,
    doGenerate: generate,
    async doStream(options) {
      const { content, finishReason } = await generate(options)
      const parts = content.flatMap((part): StreamPart[] =>
        part.type === 'text'
          ? [
              { type: 'text-start', id: 'text' },
              { type: 'text-delta', id: 'text', delta: part.text },
              { type: 'text-end', id: 'text' },
            ]
          : [part],
      )
      const stream = new ReadableStream<StreamPart>({
        start(controller) {
          controller.enqueue({ type: 'stream-start', warnings: [] })
          for (const part of parts) controller.enqueue(part)
          controller.enqueue({ type: 'finish', finishReason, usage })
          controller.close()
        },
      })
      return { stream }
    },
  }
  return model
}
