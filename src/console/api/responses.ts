import { ApiError, eventsOf, request } from './request'

export interface Reply {
  id: string
  threadId: string
  /** All that the agent has written in this turn so far. */
  text: string
}

interface StreamEvent {
  type: string
  response?: { id: string; thread_id: string }
  delta?: string
  text?: string
  code?: string
  message?: string
  error?: { code?: string; message?: string }
}

export interface Question {
  input: string | object[]
  /** Sending the same question again never starts a second turn. */
  key: string
  /** Any response of the thread to go on in. */
  previous?: string
}

/** Gives the reply as it grows. A turn that fails ends like any other, since its journal says why. */
export async function* ask({ input, key, previous }: Question, signal: AbortSignal): AsyncGenerator<Reply> {
  const response = await request('v1/responses', {
    method: 'POST',
    body: { input, stream: true, previous_response_id: previous },
    headers: { 'idempotency-key': key, 'turnkeep-branch': 'never' },
    signal,
  })
  let reply: Reply | undefined
  let [finished, writing] = ['', '']
  for await (const event of eventsOf<StreamEvent>(response)) {
    if (event.type === 'error') {
      const { code, message } = event.error ?? event
      throw new ApiError(code ?? 'stream_error', message ?? 'The answer broke off.')
    }
    if (event.response) reply ??= { id: event.response.id, threadId: event.response.thread_id, text: '' }
    if (!reply) continue
    if (event.type === 'response.output_text.delta') reply = { ...reply, text: finished + (writing += event.delta) }
    if (event.type === 'response.output_text.done') {
      writing = ''
      // A message that was taken back ends empty. Its words stay until a retry's come, or a stopped turn's journal.
      if (event.text) reply = { ...reply, text: (finished += `${event.text}\n\n`) }
    }
    yield reply
    if (/^response\.(completed|failed|incomplete|cancelled)$/.test(event.type)) return
  }
  throw new ApiError('connection_lost', 'The connection was lost before the answer was complete.')
}
