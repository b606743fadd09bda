// `list_pending` and `cancel_pending`, which the model has while the speaker has something open.
import { z } from 'zod'
import type { RunnableTool } from '../../agent/agent'
import { pendingOf, type Pending } from '../../protocol/calls/pending'
import { isoTime, type Thread } from '../../record/thread'
import { PENDING } from '../../words/for-model'
import { shorten } from '../../words/shorten'
import type { ThreadScope } from '../run/turn-context'

async function described({ items }: Thread, pending: Pending): Promise<object> {
  const { id, kind } = pending
  if (pending.kind === 'reminder') {
    const { text } = await items.load(pending.input.body)
    return { id, kind, text: shorten(text, 300), at: isoTime(pending.input.at) }
  }
  const { toolName, input, createdAt } = pending.call
  const text = await items.payloadText(input)
  return {
    id,
    kind,
    toolName,
    input: text.length > 1000 ? shorten(text, 1000) : JSON.parse(text),
    since: isoTime(createdAt),
  }
}

export function pendingTools(scope: ThreadScope): Record<string, RunnableTool> {
  return {
    list_pending: {
      description: PENDING.list,
      inputSchema: z.object({}),
      readOnly: true,
      execute: (_input, { user }) =>
        Promise.all(pendingOf(scope.thread.head, user).map((one) => described(scope.thread, one))),
    },
    cancel_pending: {
      title: 'Cancelling',
      description: PENDING.cancel,
      inputSchema: z.object({ id: z.string().trim() }),
      // It acts only in the commit of its result.
      replay: 'safe',
      execute(input, { user, cancel }) {
        const { id } = input as { id: string }
        const kind = pendingOf(scope.thread.head, user).find((one) => one.id === id)?.kind
        // After a crash an error would leave the call unknown, though it has done nothing.
        if (!cancel(id)) return PENDING.notOpen
        return kind === 'task' ? PENDING.taskCancelled : PENDING.cancelled
      },
    },
  }
}
