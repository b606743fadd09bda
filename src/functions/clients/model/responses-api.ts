// The model behind a Responses server. Nothing is stored there: reasoning comes back sealed, and is sent again.
import { createOpenAI } from '@ai-sdk/openai'
import { APICallError, wrapLanguageModel, type LanguageModelMiddleware } from 'ai'
import type { Model } from '../../../agent/model/ports'
import type { ModelEndpoint } from './chat-api'

type Params = Parameters<NonNullable<LanguageModelMiddleware['transformParams']>>[0]['params']

function stateless(params: Params, { reasoning: byDefault }: ModelEndpoint, reasons: boolean): Params {
  const { reasoning = byDefault, providerOptions } = params
  const own = providerOptions?.openai
  const hasEffort = Boolean(own?.reasoningEffort ?? (reasoning && reasoning !== 'provider-default'))
  const openai = {
    // The SDK tells a reasoning model by its name, but a deployment's name may be anything.
    ...(hasEffort && { forceReasoning: true }),
    reasoningSummary: null,
    // A strict schema could have no optional field.
    strictJsonSchema: false,
    ...own,
    ...(reasons && { include: [...new Set([...((own?.include ?? []) as string[]), 'reasoning.encrypted_content'])] }),
    store: false,
  }
  return { ...params, reasoning, providerOptions: { ...providerOptions, openai } }
}

const refusesInclude = (error: unknown): boolean =>
  APICallError.isInstance(error) && (error.data as { error?: { param?: string } })?.error?.param === 'include'

export function responsesModel(endpoint: ModelEndpoint): Model {
  const { baseURL, name, apiKey } = endpoint
  // Without a key the SDK would send OPENAI_API_KEY, to whatever address this is.
  const access = apiKey ? { apiKey } : { apiKey: 'none', headers: { Authorization: undefined as never } }
  const model = createOpenAI({ baseURL, ...access }).responses(name)
  let reasons = true

  /** A model that does not reason refuses to be asked for its reasoning, which is the only way to tell. */
  async function call<T>(params: Params, send: (params: Params) => PromiseLike<T>): Promise<T> {
    const asked = reasons
    try {
      return await send(stateless(params, endpoint, asked))
    } catch (error) {
      if (!asked || !refusesInclude(error)) throw error
      const result = await send(stateless(params, endpoint, false))
      reasons = false
      return result
    }
  }
  return wrapLanguageModel({
    model,
    middleware: {
      wrapGenerate: ({ params }) => call(params, (sent) => model.doGenerate(sent)),
      wrapStream: ({ params }) => call(params, (sent) => model.doStream(sent)),
    },
  })
}
