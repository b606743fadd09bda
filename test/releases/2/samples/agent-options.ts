// The options of an agent and its hooks, which the manual shows in tables and prose.
import { tool as aiSdkTool } from 'ai'
import { defineAgent, registerFunctions, tool, type Agent } from 'turnkeep'
import { MemoryStorage } from 'turnkeep/storage'
import { scriptedModel } from 'turnkeep/testing'
import { z } from 'zod'

const model = scriptedModel(['Hello'])
const research = defineAgent({
  description: 'Looks things up.',
  instructions: 'Be thorough.',
  timeoutSeconds: 120,
  tools: { search: tool({ inputSchema: z.object({}), replay: 'safe', execute: () => [] }) },
})

export const agent: Agent = defineAgent({
  instructions: 'Be brief.',
  model,
  settings: {
    temperature: 0,
    maxOutputTokens: 500,
    providerOptions: { openai: { reasoningEffort: 'low' } },
    headers: { 'x-team': 'support' },
    telemetry: { recordInputs: false, recordOutputs: false },
  },
  tools: { time: aiSdkTool({ inputSchema: z.object({}), execute: () => Date.now() }) },
  whenBusy: 'interrupt',
  attachments: { maxBytes: 1000, maxFiles: 2, mediaTypes: ['image/png'] },
  welcome: '',
  agents: { research },
  budget: { tokensPerUserPerDay: 1000, tokensPerDay: 10_000 },
  maxSteps: 5,
  contextTokens: 8000,
  schedules: {
    digest: {
      cron: '0 8 * * 1-5',
      timeZone: 'Europe/Oslo',
      async run({ scheduledAt, storage, step, send }) {
        await step('note', () => storage.write({ last: { at: scheduledAt.toISOString() } }))
        const outcome = await send({ userId: 'ada', prompt: 'Write the digest.' })
        if (!outcome.sent) await send({ threadId: 'team', text: outcome.reason })
      },
    },
  },
  beforeTurn({ kind, text, user, abortSignal }) {
    abortSignal.throwIfAborted()
    if (kind === 'execution') return
    if (!user) return { reply: [{ text: 'Who are you?', suggestions: ['Ada'] }] }
    const sources = [{ title: 'Policy', url: 'https://example.com', text }]
    return { instructions: 'Be kind.', context: text, sources, activeTools: ['time'], model, settings: { topP: 1 } }
  },
  beforeReply: ({ text, final, abortSignal }) =>
    final && !abortSignal.aborted ? [text, { type: 'AdaptiveCard' }] : undefined,
  afterTurn: ({ events, usage, abortSignal }) => [
    events[0]?.event.type,
    usage.inputTokens + usage.outputTokens,
    abortSignal,
  ],
})

export const structured = defineAgent({
  output: z.object({ total: z.number() }),
  whenBusy: 'queue',
  attachments: true,
  beforeReply: ({ output }) => output?.total.toFixed(2),
})

registerFunctions(structured, {
  omit: ['messages', 'proactive', 'responses', 'chat', 'threads', 'users', 'controls', 'operations', 'console'],
  threadStorage: new MemoryStorage(),
  dataStorage: new MemoryStorage(),
})
registerFunctions(agent, { omit: ['storageGateway', 'health', 'openApi'] })
