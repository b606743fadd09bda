// Stands between the engine and the model. It makes all of a turn's steps itself and gives the engine only the last,
// so the engine never hears of a call, and has none that it could run.
import { setTimeout as sleep } from 'node:timers/promises'
import type { ModelMessage, ToolResultPart } from 'ai'
import type { Agent, RunnableTool } from '../../agent/agent'
import { callAiSdk } from '../../agent/model/ai-sdk-model'
import { ModelError, type Model, type ModelAnswer, type ModelRequest } from '../../agent/model/ports'
import { isProviderTool } from '../../agent/tools/options'
import { joined } from '../../engine/replies/given-replies'
import { TurnkeepError } from '../../errors'
import { addUsage } from '../../record/usage'
import type { Usage } from '../../record/views'
import * as forModel from '../../words/for-model'
import { takeMistake } from '../scripted-model'
import { saying } from '../stubborn-model'
import { hasEffects } from './harmless-agent'
import type { RecordedCalls } from './recorded-calls'

const CALL_MS = 600_000
const THROTTLED_MS = 30 * 60_000
const LONGEST_PAUSE_MS = 60_000
/** For a model that is down, and not merely throttled. */
const ATTEMPTS = 4

const isThrottled = ({ cause, retryAfterMs }: ModelError): boolean =>
  retryAfterMs !== undefined || (cause as { statusCode?: number } | undefined)?.statusCode === 429

export class ReplayedModel {
  readonly usage: Usage = { inputTokens: 0, outputTokens: 0 }
  readonly notes = new Set<string>()
  modelId: string | undefined
  /** Why the replay has no answer, if that is no doing of the agent's. */
  failure: { error: unknown } | undefined
  /** The steps so far, which the engine lacks when it asks again, as after an answer that does not fit `output`. */
  readonly #steps: ModelMessage[] = []
  readonly #words: string[] = []
  #count = 0

  constructor(
    private readonly agent: Agent,
    private readonly calls: RecordedCalls,
    private readonly defaultModel: () => Promise<Model>,
  ) {}

  async call(request: ModelRequest): Promise<ModelAnswer> {
    if (this.failure || this.calls.hasEnded) return saying('')
    try {
      return await (request.instructions === forModel.SUMMARISE ? this.#ask(request) : this.#answer(request))
    } catch (error) {
      // The engine knows what to do about these, as it would in a real turn.
      if (error instanceof ModelError ? ['overflow', 'filtered'].includes(error.kind) : isStepLimit(error)) throw error
      this.failure = { error }
      return saying('')
    }
  }

  async #answer(request: ModelRequest): Promise<ModelAnswer> {
    const { maxSteps = 25 } = this.agent
    const tools = this.#harmless(request.tools as Record<string, RunnableTool>)
    while (this.#count++ < maxSteps) {
      const answer = await this.#ask({ ...request, tools, messages: [...request.messages, ...this.#steps] })
      if (answer.calls.length === 0 && (request.output || this.#words.length === 0)) return answer
      if (answer.text.trim() !== '' && !request.output) this.#words.push(answer.text)
      const content: ToolResultPart[] = []
      for (const call of answer.calls) {
        const cutOff = { type: 'error-text', value: forModel.CUT_OFF_CALL } as const
        const output = answer.cutOff ? cutOff : await this.calls.answer(call, tools)
        if (output) content.push({ type: 'tool-result', toolCallId: call.callId, toolName: call.toolName, output })
      }
      if (!answer.message || answer.calls.length === 0 || this.calls.hasEnded) return saying(joined(this.#words))
      this.#steps.push(answer.message, { role: 'tool', content })
    }
    throw new TurnkeepError('step_limit', `The turn reached its limit of ${maxSteps} model steps.`)
  }

  /** The model's provider would run its own tools, so it is not offered them. */
  #harmless(offered: Record<string, RunnableTool>): Record<string, RunnableTool> {
    const kept = Object.entries(offered).filter(([name, tool]) => {
      this.calls.declare(name, !hasEffects(this.agent, name, tool))
      if (isProviderTool(tool))
        this.notes.add(`The model was not offered "${name}", because its provider would run it.`)
      return !isProviderTool(tool)
    })
    return Object.fromEntries(kept)
  }

  async #ask(request: ModelRequest): Promise<ModelAnswer> {
    const model = request.model ?? (await this.defaultModel())
    for (let [attempts, failures, waited] = [1, 0, 0]; ; attempts++) {
      try {
        const answer = await callAiSdk(model, { ...request, model, signal: AbortSignal.timeout(CALL_MS) })
        addUsage(this.usage, answer.usage)
        this.modelId = answer.modelId
        return answer
      } catch (error) {
        const mistake = takeMistake(model)
        if (mistake || !(error instanceof ModelError) || error.kind !== 'unavailable') throw mistake ?? error
        const backoff = Math.min(250 * 2 ** attempts, LONGEST_PAUSE_MS)
        const pause = error.retryAfterMs ?? backoff
        // A server that keeps asking for no wait at all must use up the patience too.
        waited += Math.max(pause, backoff)
        if (waited > THROTTLED_MS || (!isThrottled(error) && ++failures >= ATTEMPTS)) throw error
        await sleep(pause)
      }
    }
  }
}

const isStepLimit = (error: unknown): boolean => error instanceof TurnkeepError && error.code === 'step_limit'
