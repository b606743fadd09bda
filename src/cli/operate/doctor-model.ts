import type { ModelMessage } from 'ai'
import { z } from 'zod'
import type { Model, ModelRequest, ModelSettings } from '../../agent/model/ports'
import { createModel, isAzureOpenAi } from '../../functions/clients/model/model'
import type { Runtime } from '../../functions/runtime'
import type { Settings } from '../../functions/settings'
import { roleFix, rootCause, signInFix, type Finding } from './doctor-finding'

const timeoutMs = 60_000

/** Asks as a turn does: a tool call, and then its result. False if the model answered without calling the tool. */
async function callsTool(model: Model, settings: ModelSettings | undefined): Promise<boolean> {
  const { callAiSdk } = await import('../../agent/model/ai-sdk-model')
  const question: Omit<ModelRequest, 'messages'> = {
    settings,
    instructions: 'Call the tool that the user names, once, with the arguments given. Then reply with the word OK.',
    tools: { ping: { inputSchema: z.object({ word: z.string() }) } },
    signal: AbortSignal.timeout(timeoutMs),
    onChunk: () => undefined,
  }
  const messages: ModelMessage[] = [{ role: 'user', content: 'ping {"word":"hello"}' }]
  const { message, calls } = await callAiSdk(model, { ...question, messages })
  if (!message) throw new Error('The stream held no answer.')
  if (calls.length === 0) return false
  const output = { type: 'text', value: 'pong' } as const
  const content = calls.map(({ callId, toolName }) => ({
    type: 'tool-result' as const,
    toolCallId: callId,
    toolName,
    output,
  }))
  await callAiSdk(model, { ...question, messages: [...messages, message, { role: 'tool', content }] })
  return true
}

/** Servers word their refusals in any way, so the setting at fault is found by trying the call without it. */
async function changeThatWorks({ agent, settings, credential }: Runtime): Promise<string | undefined> {
  const otherApi = settings.modelApi === 'responses' ? 'chat' : 'responses'
  const changes: [applies: unknown, fix: string, change: Partial<Settings>, withAgents: boolean][] = [
    [!agent.model, `Set MODEL_API=${otherApi}`, { modelApi: otherApi }, true],
    [
      !agent.model && settings.modelReasoningEffort,
      'Unset MODEL_REASONING_EFFORT',
      { modelReasoningEffort: undefined },
      true,
    ],
    [!agent.model, 'Set MODEL_REASONING_EFFORT=none', { modelReasoningEffort: 'none' }, true],
    [agent.settings, 'Change or remove the agent\'s "settings"', {}, false],
  ]
  for (const [, fix, change, withAgents] of changes.filter(([applies]) => applies)) {
    const model = agent.model ?? (await createModel({ ...settings, ...change }, credential()))
    const works = await callsTool(model, withAgents ? agent.settings : undefined).then(
      () => true,
      () => false,
    )
    if (works) return `${fix}: the model then takes the same request.`
  }
  return undefined
}

export async function checkModel(runtime: Runtime): Promise<Finding> {
  const { agent, settings } = runtime
  if (!agent.model && !settings.modelBaseUrl) {
    const fix = 'A script stands in for it locally. On Azure, set MODEL_BASE_URL and MODEL_NAME.'
    return { status: 'note', subject: 'Model', detail: 'none is set.', fix }
  }
  const subject = `Model "${agent.model?.modelId ?? settings.modelName}"`
  try {
    const model = agent.model ?? (await createModel(settings, runtime.credential()))
    if (await callsTool(model, agent.settings))
      return { status: 'ok', subject, detail: 'called a tool, and took its result.' }
    const fix = `If the agent has tools, ${agent.model ? 'give it' : 'set MODEL_NAME to'} a model that can call them.`
    return { status: 'note', subject, detail: 'answered, but did not call the tool that it was asked to.', fix }
  } catch (error) {
    const { status, codes } = rootCause(error)
    const detail = `gave no answer (${status ?? codes.at(-1) ?? (error as Error).name}).`
    const refused = [400, 404, 405, 422].includes(status ?? 0)
    const fix =
      (refused ? await changeThatWorks(runtime) : undefined) ??
      (agent.model ? 'Check the address, name and key that the agent gives its model.' : fixFor(error, settings))
    return { status: 'FAIL', subject, detail, fix }
  }
}

function fixFor(error: unknown, { modelBaseUrl = '', modelApiKey, modelApi }: Settings): string {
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
  return `Check that MODEL_BASE_URL is the address of a running ${modelApi === 'responses' ? 'Responses' : 'Chat Completions'} server.`
}
