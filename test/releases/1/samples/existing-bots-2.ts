import type { TurnContext } from '@microsoft/agents-hosting'
import { step } from 'turnkeep/agents-sdk'

export async function refund(context: TurnContext, url: string): Promise<void> {
  const accepted = await step(
    context,
    'refund',
    async ({ idempotencyKey, abortSignal }) => {
      const headers = { 'idempotency-key': idempotencyKey }
      return (await fetch(url, { method: 'POST', headers, signal: abortSignal })).ok
    },
    { timeoutSeconds: 5 },
  )
  await context.sendActivity(accepted ? 'Refunded.' : 'The refund was refused.')
}
