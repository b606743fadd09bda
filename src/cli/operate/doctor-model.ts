import { isAzureOpenAi } from '../../functions/model'
import type { Runtime } from '../../functions/runtime'
import type { Settings } from '../../functions/settings'
import { roleFix, rootCause, signInFix, type Finding } from './doctor-finding'

const timeoutMs = 60_000

/** Asks as a turn does, streamed and with a tool on offer, since some servers take only plainer requests. */
export async function checkModel({ agent, settings, model }: Runtime): Promise<Finding> {
  if (!agent.model && !settings.modelBaseUrl) {
    const fix = 'A script stands in for it locally. On Azure, set MODEL_BASE_URL and MODEL_NAME.'
    return { status: 'note', subject: 'Model', detail: 'none is set.', fix }
  }
  const subject = `Model "${agent.model?.modelId ?? settings.modelName}"`
  try {
    const { jsonSchema, streamText } = await import('ai')
    const { fullStream } = streamText({
      model: agent.model ?? (await model()),
      prompt: 'Reply with the word OK.',
      tools: { unused: { description: 'Never needed.', inputSchema: jsonSchema({ type: 'object', properties: {} }) } },
      maxRetries: 0,
      abortSignal: AbortSignal.timeout(timeoutMs),
      // By default the error is printed whole, with a response that may quote the key.
      onError: () => {},
    })
    let answered = false
    for await (const part of fullStream) {
      if (part.type === 'error') throw part.error
      if (part.type === 'text-delta' || part.type === 'tool-call') answered = true
    }
    if (!answered) throw new Error('The stream held no answer.')
    return { status: 'ok', subject, detail: 'answered.' }
  } catch (error) {
    const { status, codes } = rootCause(error)
    const detail = `gave no answer (${status ?? codes.at(-1) ?? (error as Error).name}).`
    const fix = agent.model
      ? 'Check the address, name and key that the agent gives its model.'
      : fixFor(error, settings)
    return { status: 'FAIL', subject, detail, fix }
  }
}

function fixFor(error: unknown, { modelBaseUrl = '', modelApiKey }: Settings): string {
  const { status, noToken } = rootCause(error)
  if (noToken) return signInFix
  if (status === 401 || status === 403) {
    if (modelApiKey) return 'The server refused MODEL_API_KEY.'
    if (!isAzureOpenAi(modelBaseUrl)) return 'The server wants a key. Set MODEL_API_KEY.'
    return `${roleFix('Cognitive Services OpenAI User')} If you have it, check MODEL_TOKEN_SCOPE.`
  }
  if (status === 404) {
    return "Check MODEL_NAME, which on Azure is the deployment's name, and MODEL_BASE_URL, which usually ends in /v1."
  }
  if (status === 400 || status === 422) return 'Check MODEL_NAME. The model must support streaming and tools.'
  if (status === 429) return 'The rate limit or quota is used up. Wait, or raise the capacity of the deployment.'
  if (status !== undefined && status >= 500) return 'The server is failing. Try again later.'
  return 'Check that MODEL_BASE_URL is the address of a running Chat Completions server.'
}
