import { createOpenAI } from '@ai-sdk/openai'
import { generateText } from 'ai'

const turnkeep = createOpenAI({ baseURL: 'http://127.0.0.1:7071/api/v1', apiKey: 'unused' })
const { text } = await generateText({ model: turnkeep('agent'), prompt: 'My laptop will not start.' })
