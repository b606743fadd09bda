// The least that a peer needs to talk to the benchmark's Teams stand-in.
import functions from '@azure/functions'

export async function sendReply({ serviceUrl, conversation }, text) {
  const response = await fetch(`${serviceUrl}/v3/conversations/${encodeURIComponent(conversation.id)}/activities`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ type: 'message', text }),
  })
  if (!response.ok) throw new Error(`The channel answered ${response.status}.`)
}

/** Serves `/api/messages`, and `/api/health`, once `ready` has resolved. */
export function serveMessages(ready, onMessage) {
  functions.app.http('health', { methods: ['GET'], handler: () => ready.then(() => ({ status: 200 })) })
  functions.app.http('messages', {
    methods: ['POST'],
    async handler(request) {
      await ready
      const { id, text, serviceUrl, conversation } = await request.json()
      await onMessage({ id, text, serviceUrl, conversation })
      return { status: 200 }
    },
  })
}
