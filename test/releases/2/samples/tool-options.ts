// The options of a tool and the fields of its context, which the manual shows in tables.
import { tool } from 'turnkeep'
import { z } from 'zod'

const inputSchema = z.object({ cents: z.number(), manager: z.string() })

export const withValues = tool({
  inputSchema,
  title: 'Pay',
  replay: 'never',
  timeoutSeconds: 30,
  needsApproval: true,
  approvers: ['ada', 'grace'],
  approvalThread: 'finance',
  selfApproval: false,
  approvalsNeeded: 2,
  approvalSummary: 'A payment',
  approvalTimeoutSeconds: 3600,
  async execute({ cents }, context) {
    const { user, threadId, isGroup, storage, idempotencyKey, abortSignal, approvedBy, attachments, state } = context
    const names: (string | undefined)[] = [user?.id, user?.name, user?.aadObjectId, user?.tenantId, approvedBy[0]?.id]
    const texts: string[] = [threadId, idempotencyKey, context.operationId, await context.getToken('graph')]
    const bytes: Uint8Array | undefined = await attachments[0]?.bytes?.()
    const source: number = context.cite({ title: 'Terms', url: 'https://example.com', text: 'Within 30 days.' })
    await storage.write({ [idempotencyKey]: { names, texts, size: bytes?.length } }, { signal: abortSignal })
    context.status('Paying')
    context.setState({ last: state.last ?? cents })
    context.schedule({ at: new Date(), text: 'Paid.' })
    context.schedule({ inSeconds: 60, prompt: 'Check the payment.' })
    if (cents < 0) throw context.outcomeUnknown('The bank answered 502.')
    return isGroup ? context.inProgress() : source
  },
})

export const withFunctions = tool({
  inputSchema,
  needsApproval: async ({ cents }, { isGroup }) => isGroup || cents > 5000,
  approvers: ({ manager }) => [manager],
  approvalThread: (_input, { threadId }) => threadId,
  approvalSummary: ({ cents }, { user }) => `${user?.name} asks for ${cents}.`,
  execute: ({ cents }) => cents,
})
