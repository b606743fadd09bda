import type { TokenCredential } from '@azure/identity'
import type { Model } from '../../../agent/model/ports'
import { TurnkeepError } from '../../../errors'
import type { Settings } from '../../settings'

const azureModelHost = /\.(openai\.azure|cognitiveservices\.azure|services\.ai\.azure)\.(com|us|cn)$/

/** Whether the app's own Entra token may be sent to this address. */
export function isAzureOpenAi(address: string): boolean {
  const { protocol, hostname } = new URL(address)
  return protocol === 'https:' && azureModelHost.test(hostname)
}

/** The model that the settings name. */
export async function createModel(settings: Settings, credential: TokenCredential): Promise<Model> {
  const { modelBaseUrl, modelName, modelApiKey, modelTokenScope } = settings
  if (!modelBaseUrl || !modelName) {
    if (settings.local) return (await import('../../../agent/model/scripted-model')).scriptedModel
    throw new TurnkeepError('invalid_settings', 'MODEL_BASE_URL is not set, and the agent has no model of its own.')
  }

  const entraToken = async (): Promise<string> => {
    const token = await credential.getToken(modelTokenScope)
    if (!token) throw new TurnkeepError('model_unavailable', "The app's identity gave no token for the model.")
    return token.token
  }
  const onAzure = isAzureOpenAi(modelBaseUrl)
  const apiKey = modelApiKey ?? (onAzure ? entraToken : undefined)
  const endpoint = { baseURL: modelBaseUrl, name: modelName, apiKey, reasoning: settings.modelReasoningEffort }
  if (settings.modelApi === 'responses') return (await import('./responses-api')).responsesModel(endpoint)
  const isOpenAi = onAzure || new URL(modelBaseUrl).hostname === 'api.openai.com'
  return (await import('./chat-api')).chatModel(endpoint, isOpenAi)
}
