import { randomUUID } from 'node:crypto'
import type { IncomingHttpHeaders, ServerResponse } from 'node:http'
import { startConnector, type Activity, type ConnectorCall, type Interceptor, type Refusal } from './connector'
import { sendJson } from './json-server'
import { faultOfMessage } from './teams-rules'

const rates = [
  [7, 1000],
  [8, 2000],
  [60, 30_000],
  [1800, 3_600_000],
]

export const refusal = (status: number, code: string, headers?: Record<string, string>): Refusal => ({
  status,
  headers,
  body: { error: { code, message: 'Refused by the test connector.' } },
})

const explained = (status: number, code: string, message: string) => ({ status, body: { error: { code, message } } })
const notAllowed = (why: string) => explained(403, 'ContentStreamNotAllowed', why)
export const stopPressed = notAllowed('Content stream was canceled by user.')
export const outOfTime = notAllowed('Content stream finished due to exceeded streaming time.')

export const streamInfo = ({ activity }: ConnectorCall) => activity?.entities?.find(({ type }) => type === 'streaminfo')

/** A connector that enforces Teams' rules of size, rate, shape and streaming. It also opens chats and serves files. */
export async function startTeamsConnector() {
  const streams = new Map()
  const refused: (ConnectorCall & Refusal)[] = []
  /** By conversation: sees each call before the rules do. */
  const faults = new Map<string, Interceptor>()
  /** By conversation and id, each message as it now stands. */
  const standing = new Map<string, Map<string, Activity>>()
  /** Those for whom the app is installed, with the id of their own chat. */
  const installed: { user: Activity; chatId: string }[] = []
  /** The ids of the chats that are in Microsoft 365 Copilot. */
  const inCopilot = new Set<string>()
  const files = new Map<string, (response: ServerResponse, body: unknown) => void>()
  const downloads: { path: string; headers: IncomingHttpHeaders }[] = []
  const shownIn = (id: string) => standing.get(id) ?? standing.set(id, new Map()).get(id)
  const openStreams = (id: string) => [...streams.values()].filter((one) => one.conversationId === id && !one.ended)

  function checkRules(call: ConnectorCall) {
    const { conversationId, activity = {}, method, activityId } = call
    if (JSON.stringify(activity).length * 2 > 80 * 1024) return refusal(413, 'MessageSizeTooBig')
    const earlier = connector.calls.filter((other) => other.conversationId === conversationId)
    const over = rates.some(([most, ms]) => earlier.filter(({ at }) => call.at - at < ms).length >= most)
    if (over) return refusal(429, 'Throttled', { 'retry-after': '1' })
    const fault = faultOfMessage(activity, !conversationId.startsWith('19:'))
    if (fault) return explained(400, 'BadRequest', fault)
    if (method !== 'POST' && inCopilot.has(conversationId)) return explained(400, 'BadRequest', 'It is immutable.')
    if (method !== 'POST' && !shownIn(conversationId).has(activityId)) return refusal(404, 'ActivityNotFound')
    return streamInfo(call) && checkStream(call)
  }

  function checkStream(call: ConnectorCall) {
    const { conversationId, at } = call
    const { streamId, streamType, streamSequence } = streamInfo(call)
    const { type, text = '', attachments, entities, replyToId } = call.activity
    const final = streamType === 'final'
    const stream = streamId ? streams.get(streamId) : { conversationId, began: at, at: 0, sequence: 0, text: '' }
    const wellFormed = final
      ? type === 'message' && streamId && streamSequence === undefined
      : type === 'typing' && !attachments && text && streamSequence === stream?.sequence + 1
    const isStatus = streamType === 'informative'
    const infos = entities.filter((entity) => entity.type === 'streaminfo')
    if (!stream || !wellFormed || !replyToId || infos.length !== 1) return refusal(400, 'BadRequest')
    if (isStatus && (Buffer.byteLength(text) > 1024 || stream.text !== '')) return refusal(400, 'BadRequest')
    if (stream.ended) return stream.ended === true ? notAllowed('The stream is already completed.') : stream.ended
    if (at - stream.began > 600_000) return outOfTime
    if (!conversationId.startsWith('a:') && !inCopilot.has(conversationId))
      return notAllowed('Content stream is not allowed.')
    if (!streamId && openStreams(conversationId).length > 0) return notAllowed('Another stream is open.')
    if (!isStatus && !text.startsWith(stream.text)) return notAllowed('It must hold the content streamed before.')
    if (at - stream.at < 1000) return refusal(429, 'Throttled')
    streams.set(streamId ?? call.id, {
      ...stream,
      at,
      sequence: streamSequence,
      text: isStatus ? '' : text,
      ended: final,
    })
  }

  function show(call: ConnectorCall) {
    const { method, conversationId, activityId, activity, id } = call
    const info = streamInfo(call)
    if (method === 'DELETE') {
      shownIn(conversationId).delete(activityId)
      if (streams.has(activityId)) streams.get(activityId).ended = true
    } else if (method === 'PUT' || info || activity.type === 'message') {
      shownIn(conversationId).set(method === 'PUT' ? activityId : (info?.streamId ?? id), activity)
    }
  }

  function serve(body: Activity, { url, method, headers }, response: ServerResponse) {
    const path = url.replace(/^\/emea/, '')
    if (files.has(path)) {
      downloads.push({ path, headers })
      return files.get(path)(response, body)
    }
    const opens = method === 'POST' && path === '/v3/conversations'
    if (opens && !(body.bot?.id && body.channelData?.tenant?.id && body.members?.length === 1)) {
      return sendJson(response, 400, { error: { code: 'BadArgument' } })
    }
    const id = opens ? body.members[0].id : decodeURIComponent(/\/members\/([^/]+)$/.exec(path)?.[1] ?? '')
    const found = installed.find(({ user }) => user.id === id || user.aadObjectId === id)
    if (found) return sendJson(response, opens ? 201 : 200, opens ? { id: found.chatId } : found.user)
    sendJson(response, opens ? 403 : 404, { error: { code: opens ? 'ForbiddenOperationException' : 'NotFound' } })
  }

  const connector = await startConnector(async (call) => {
    const answer = (await faults.get(call.conversationId)?.(call)) ?? checkRules(call)
    if (!answer) return show(call)
    refused.push({ ...call, ...answer })
    // These two are the end of a stream, whoever asks later.
    if (answer === stopPressed || answer === outOfTime)
      for (const open of openStreams(call.conversationId)) open.ended = answer
    return answer
  }, serve)
  const of = <Call extends ConnectorCall>(calls: Call[], id: string) =>
    calls.filter((call) => call.conversationId === id)
  return {
    ...connector,
    serviceUrl: `${connector.url}/emea/`,
    ...{ faults, downloads, inCopilot, openStreams },
    callsTo: (conversationId: string) => of(connector.calls, conversationId),
    refusedTo: (conversationId: string) => of(refused, conversationId),
    /** What a person sees in the conversation now, after streams, edits and deletions. Each has its `id`. */
    shown: (conversationId: string): Activity[] =>
      [...shownIn(conversationId)].map(([id, activity]) => ({ ...activity, id })),
    install: (chat: { id: string; user: Activity }) => void installed.push({ user: chat.user, chatId: chat.id }),
    /** Serves bytes, or whatever the function answers, and gives the address. */
    host(content: Buffer | string | ((response: ServerResponse, body: unknown) => void)) {
      const path = `/v3/attachments/${randomUUID()}/views/original`
      const type = { 'content-type': 'application/octet-stream' }
      files.set(
        path,
        typeof content === 'function' ? content : (response) => response.writeHead(200, type).end(content),
      )
      return `${connector.url}/emea${path}`
    },
  }
}
