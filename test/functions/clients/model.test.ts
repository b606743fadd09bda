import { generateText, streamText } from 'ai'
import { createModel, isAzureOpenAi } from '../../../src/functions/clients/model/model'
import { startModelServer, type ModelServer } from '../../support/model-server'

let server: ModelServer
const credential = { getToken: jest.fn(async () => ({ token: 'entra-token', expiresOnTimestamp: Infinity })) }
const modelFor = (settings: object) =>
  createModel({ modelBaseUrl: server.url, modelName: 'm', ...settings }, credential)

beforeAll(async () => (server = await startModelServer()))
afterEach(() => jest.restoreAllMocks())
afterAll(() => server.stop())

test('the model streams from its address with its key, and reports usage', async () => {
  const result = streamText({ model: await modelFor({ modelApiKey: 'key' }), prompt: 'hello there' })
  expect(await result.text).toBe('Echo: hello there')
  expect((await result.usage).outputTokens).toBeGreaterThan(0)
  expect(server.requests.at(-1)).toMatchObject({ model: 'm', headers: { authorization: 'Bearer key' } })
})

test('without a key, an address outside Azure gets no credential', async () => {
  await generateText({ model: await modelFor({}), prompt: 'hello' })
  expect(server.requests.at(-1).headers.authorization).toBeUndefined()
  expect(credential.getToken).not.toHaveBeenCalled()
})

test('without a key, an Azure OpenAI address gets an Entra token', async () => {
  const realFetch = fetch
  jest.spyOn(globalThis, 'fetch').mockImplementation((_, init) => realFetch(`${server.url}/chat/completions`, init))
  const model = await modelFor({ modelBaseUrl: 'https://name.openai.azure.com/openai/v1', modelTokenScope: 'scope' })
  await generateText({ model, prompt: 'hello' })
  expect(server.requests.at(-1).headers.authorization).toBe('Bearer entra-token')
  expect(credential.getToken).toHaveBeenCalledWith('scope')
})

test.each([
  'http://name.openai.azure.com/',
  'https://name.openai.azure.com.example.com/',
  'https://example.com/name.openai.azure.com',
  'https://name.openai.azure.com@example.com/',
])('%s is not Azure OpenAI', (address) => expect(isAzureOpenAi(address)).toBe(false))

test('the scripted model is for local hosts only', async () => {
  await expect(createModel({ local: false }, credential)).rejects.toThrow('MODEL_BASE_URL')
  const { text } = await generateText({ model: await createModel({ local: true }, credential), prompt: 'hello' })
  expect(text).toContain('not a real model')
})
