import { randomUUID } from 'node:crypto'
import type { IncomingHttpHeaders } from 'node:http'
import { sendJson, startJsonServer } from './json-server'
import { waitFor } from './wait-for'

// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Activity = Record<string, any>

export interface ConnectorCall {
  method: string
  conversationId: string
  /** In the path: the activity that is replied to, updated or deleted. */
  activityId?: string
  activity?: Activity
  headers: IncomingHttpHeaders
  /** The id that the connector gave it. */
  id: string
  at: number
}

export interface Refusal {
  status: number
  headers?: Record<string, string>
  body?: object
}

/** Sees each call first. What it refuses is not recorded. */
export type Interceptor = (call: ConnectorCall) => Refusal | void | Promise<Refusal | void>
export type Connector = Awaited<ReturnType<typeof startConnector>>

type Handler = Parameters<typeof startJsonServer<Activity>>[0]
const notFound: Handler = (_body, _request, response) => sendJson(response, 404, { error: { code: 'NotFound' } })

/** Bot Service's connector, on loopback: it records what the bot sends. Any other request goes to `serve`. */
export async function startConnector(intercept?: Interceptor, serve = notFound) {
  const calls: ConnectorCall[] = []
  const { url, stop } = await startJsonServer<Activity>(async (activity, request, response) => {
    const { url: path, method, headers } = request
    const route = /\/v3\/conversations\/([^/]+)\/activities(?:\/([^/?]+))?/.exec(path)
    if (!route) return serve(activity, request, response)
    const [conversationId, activityId] = route.slice(1).map((part) => part && decodeURIComponent(part))
    const call = { method, conversationId, activityId, activity, headers, id: randomUUID(), at: Date.now() }
    const refusal = await connector.intercept?.(call)
    if (refusal) return sendJson(response, refusal.status, refusal.body ?? {}, refusal.headers)
    calls.push(call)
    sendJson(response, 200, { id: call.id })
  })

  /** The messages sent to one conversation, or to all, without typing indicators. */
  const messages = (conversationId?: string) =>
    calls
      .filter((call) => call.method === 'POST' && call.activity?.type === 'message')
      .filter((call) => conversationId === undefined || call.conversationId === conversationId)
      .map((call) => call.activity)

  const connector = {
    /** The `serviceUrl`. */
    url,
    calls,
    intercept,
    messages,
    texts: (conversationId?: string): string[] => messages(conversationId).map(({ text }) => text),
    /** Waits until a conversation has been sent at least so many messages, and gives them all. */
    waitForMessages: (conversationId: string, count = 1, timeoutMs?: number) =>
      waitFor(
        () => messages(conversationId).length >= count && messages(conversationId),
        `${count} messages in conversation ${conversationId}`,
        timeoutMs,
      ),
    /** A message activity with a new id, whose replies come here. */
    activity: (conversationId: string, text: string, fields: Activity = {}) =>
      buildActivity({ serviceUrl: url, conversation: { id: conversationId }, text, ...fields }),
    stop,
  }
  return connector
}

export const buildActivity = (fields: Activity): Activity => ({
  type: 'message',
  id: randomUUID(),
  timestamp: new Date().toISOString(),
  channelId: 'test',
  from: { id: 'user-1', name: 'User One', role: 'user' },
  recipient: { id: 'bot', name: 'Bot', role: 'bot' },
  conversation: { id: randomUUID() },
  ...fields,
})
