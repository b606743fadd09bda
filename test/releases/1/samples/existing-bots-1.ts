import { AgentApplication, CloudAdapter, type TurnState } from '@microsoft/agents-hosting'
import { botStorage, hostBot } from 'turnkeep/agents-sdk'

const app = new AgentApplication<TurnState<{ count?: number }>>({
  storage: botStorage,
  adapter: new CloudAdapter({ clientId: process.env.BOT_APP_ID }),
})

// As on the plain SDK, state is saved only if an afterTurn handler returns true.
app.onTurn('afterTurn', async () => true)

app.onActivity('message', async (context, { conversation }) => {
  conversation.count = (conversation.count ?? 0) + 1
  await context.sendActivity(`Message ${conversation.count}`)
})

export default hostBot(app)
