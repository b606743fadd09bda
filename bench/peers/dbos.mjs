// The same agent on DBOS, as https://docs.dbos.dev/integrations/vercel-ai advises: a turn is a workflow, the model is
// wrapped in `durableCalls`, and each tool, query and reply is a step. The message's id is the workflow's id.
// With ORDERED set, turns go through a queue that runs one at a time for each chat. That adds the queue's polling to
// each turn, so it is off where round trips are counted.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { DBOS } from '@dbos-inc/dbos-sdk'
import { durableCalls } from '@dbos-inc/vercel-ai'
import { generateText, stepCountIs, wrapLanguageModel } from 'ai'
import pg from 'pg'
import { instructions, peerTools } from '../apps/parts.mjs'
import { sendReply, serveMessages } from './channel.mjs'

const { MODEL_BASE_URL, MODEL_NAME, POSTGRES_URL, INSTANCE, ORDERED } = process.env
const database = new pg.Pool({ connectionString: POSTGRES_URL })

const model = wrapLanguageModel({
  model: createOpenAICompatible({ name: 'stub', baseURL: MODEL_BASE_URL }).chatModel(MODEL_NAME),
  // The pauses double from 1 s, so these attempts outlast a minute without the model.
  middleware: durableCalls({ retriesAllowed: true, maxAttempts: 10 }),
})

const asStep = (name, tool) => ({
  ...tool,
  execute: (input) => DBOS.runStep(() => tool.execute(input, `${DBOS.workflowID}-${DBOS.stepID}`), { name }),
})
const tools = Object.fromEntries(peerTools.map(([name, tool]) => [name, asStep(name, tool)]))

async function loadHistory(chat) {
  const { rows } = await database.query('select messages from turns where chat = $1 order by position', [chat])
  return rows.flatMap(({ messages }) => messages)
}

async function saveTurn(id, chat, messages) {
  const insert = 'insert into turns (id, chat, messages) values ($1, $2, $3) on conflict do nothing'
  await database.query(insert, [id, chat, JSON.stringify(messages)])
}

const turn = DBOS.registerWorkflow(
  async (activity, known) => {
    const chat = activity.conversation.id
    const question = { role: 'user', content: activity.text }
    const history = known ?? (await DBOS.runStep(() => loadHistory(chat), { name: 'load' }))
    const messages = [...history, question]
    const result = await generateText({
      model,
      instructions,
      messages,
      tools,
      stopWhen: stepCountIs(25),
      maxRetries: 0,
    })
    await DBOS.runStep(() => sendReply(activity, result.text), { name: 'reply', retriesAllowed: true })
    await DBOS.runStep(() => saveTurn(activity.id, chat, [question, ...result.responseMessages]), { name: 'save' })
  },
  { name: 'turn' },
)

async function launch() {
  await database.query(
    'create table if not exists turns (id text primary key, position serial, chat text, messages json)',
  )
  await database.query('create index if not exists turns_of_chat on turns (chat, position)')
  // An instance that comes back under its id recovers its workflows at once.
  DBOS.setConfig({ name: 'bench', systemDatabaseUrl: POSTGRES_URL, executorID: INSTANCE, runAdminServer: false })
  await DBOS.launch()
  if (ORDERED) await DBOS.registerQueue('turns', { partitionConcurrency: 1, minPollingIntervalMs: 100 })
}

serveMessages(launch(), async (activity) => {
  const [workflowID, chat] = [activity.id, activity.conversation.id]
  if (ORDERED) {
    const queued = { workflowID, queueName: 'turns', enqueueOptions: { queuePartitionKey: chat } }
    return DBOS.startWorkflow(turn, queued)(activity)
  }
  // As the workflow's input, the history takes fewer round trips than as a step.
  const handle = await DBOS.startWorkflow(turn, { workflowID })(activity, await loadHistory(chat))
  return handle.getResult()
})
