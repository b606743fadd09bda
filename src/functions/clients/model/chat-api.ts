// The model behind a Chat Completions server.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { wrapLanguageModel } from 'ai'
import type { Model } from '../../../agent/model/ports'
import type { Settings } from '../../settings'
import { fetchMerged } from './merged-deltas'

export interface ModelEndpoint {
  baseURL: string
  name: string
  apiKey: string | (() => Promise<string>) | undefined
  reasoning: Settings['modelReasoningEffort']
}

/** OpenAI's newer models refuse `max_tokens`, and many other servers know nothing else. */
const inOpenAiTerms = ({ max_tokens, ...body }: Record<string, unknown>): Record<string, unknown> => ({
  max_completion_tokens: max_tokens,
  ...body,
})

export function chatModel({ baseURL, name, apiKey, reasoning }: ModelEndpoint, isOpenAi: boolean): Model {
  const provider = createOpenAICompatible({
    ...{ name: 'turnkeep', baseURL, apiKey },
    includeUsage: true,
    supportsStructuredOutputs: true,
    transformRequestBody: isOpenAi ? inOpenAiTerms : undefined,
    fetch: fetchMerged,
  })
  return wrapLanguageModel({
    model: provider.chatModel(name),
    middleware: {
      async transformParams({ params }) {
        const options = params.providerOptions
        // Options under `openai` hold for either API. A strict schema could have no optional field.
        const openaiCompatible = { strictJsonSchema: false, ...options?.openai, ...options?.openaiCompatible }
        return {
          ...params,
          reasoning: params.reasoning ?? reasoning,
          providerOptions: { ...options, openaiCompatible },
        }
      },
    },
  })
}
