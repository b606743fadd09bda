// The same agent on LangGraph, as its page on durable execution advises: a model node and a tool node, the Postgres
// checkpointer and `durability: 'sync'`. The library has no queue for a thread; that belongs to its hosted server.
import { AIMessage, HumanMessage, SystemMessage } from '@langchain/core/messages'
import { tool } from '@langchain/core/tools'
import { MessagesAnnotation, START, StateGraph } from '@langchain/langgraph'
import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres'
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt'
import { ChatOpenAICompletions } from '@langchain/openai'
import { instructions, peerTools } from '../apps/parts.mjs'
import { sendReply, serveMessages } from './channel.mjs'

const { MODEL_BASE_URL: baseURL, MODEL_NAME, POSTGRES_URL } = process.env

const tools = peerTools.map(([name, { description, inputSchema: schema, execute }]) =>
  tool((input, { configurable, toolCall }) => execute(input, `${configurable.messageId}-${toolCall.id}`), {
    ...{ name, description, schema },
  }),
)
const options = { model: MODEL_NAME, apiKey: 'unused', maxRetries: 0, configuration: { baseURL } }
const model = new ChatOpenAICompletions(options).bindTools(tools)

async function ask({ messages }) {
  const { content, tool_calls } = await model.invoke([new SystemMessage(instructions), ...messages])
  // The stub gives all its answers one id, by which each would replace the last.
  return { messages: new AIMessage({ content, tool_calls }) }
}

const checkpointer = PostgresSaver.fromConnString(POSTGRES_URL)
const graph = new StateGraph(MessagesAnnotation)
  // The pauses double from half a second, so these attempts outlast a minute without the model.
  .addNode('model', ask, { retryPolicy: { maxAttempts: 10 } })
  .addNode('tools', new ToolNode(tools))
  .addEdge(START, 'model')
  .addConditionalEdges('model', toolsCondition)
  .addEdge('tools', 'model')
  .compile({ checkpointer })

const knownChats = new Set()

/** Whether the message has come before. Only a chat's first message on this instance pays for the look. */
async function wasBegun({ id, conversation }, config) {
  if (knownChats.has(conversation.id)) return false
  knownChats.add(conversation.id)
  return (await graph.getState(config)).values.messages?.some((message) => message.id === id)
}

serveMessages(checkpointer.setup(), async (activity) => {
  const { id, text: content, conversation } = activity
  const config = { configurable: { thread_id: conversation.id, messageId: id }, durability: 'sync' }
  // With no input, the graph goes on from its last checkpoint.
  const input = (await wasBegun(activity, config)) ? null : { messages: [new HumanMessage({ id, content })] }
  const { messages } = await graph.invoke(input, config)
  await sendReply(activity, messages.at(-1).text)
})
