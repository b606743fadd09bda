import { Agent, hostedMcpTool, OpenAIProvider, Runner, setTracingDisabled } from '@openai/agents'

setTracingDisabled(true) // or it sends traces to OpenAI
const baseURL = 'http://127.0.0.1:7071/api/v1'
const runner = new Runner({ modelProvider: new OpenAIProvider({ baseURL, apiKey: 'unused' }) })
// Needed only for approvals.
const tools = [hostedMcpTool({ serverLabel: 'turnkeep', serverUrl: baseURL, requireApproval: 'always' })]
const { finalOutput } = await runner.run(new Agent({ name: 'Helpdesk', tools }), 'My laptop will not start.')
