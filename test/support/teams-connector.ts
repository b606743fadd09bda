import { startConnector, type ConnectorCall, type Interceptor, type Refusal } from './connector'

const rates = [
  [7, 1000],
  [8, 2000],
  [60, 30_000],
]

export const refusal = (status: number, code: string, headers?: Record<string, string>): Refusal => ({
  status,
  headers,
  body: { error: { code, message: 'Refused by the test connector.' } },
})

export const streamInfo = ({ activity }: ConnectorCall) => activity?.entities?.find(({ type }) => type === 'streaminfo')

/** A connector that enforces Teams' rules of size, rate and streaming. */
export async function startTeamsConnector() {
  const streams = new Map()
  const refused: (ConnectorCall & Refusal)[] = []
  /** By conversation: sees each call before the rules do. */
  const faults = new Map<string, Interceptor>()

  function checkRules(call: ConnectorCall) {
    if (JSON.stringify(call.activity ?? {}).length * 2 > 80 * 1024) return refusal(413, 'MessageSizeTooBig')
    const earlier = connector.calls.filter(({ conversationId }) => conversationId === call.conversationId)
    const over = rates.some(([most, ms]) => earlier.filter(({ at }) => call.at - at < ms).length >= most)
    if (over) return refusal(429, 'Throttled', { 'retry-after': '1' })
    return streamInfo(call) && checkStream(call)
  }

  function checkStream(call: ConnectorCall) {
    const { streamId, streamType, streamSequence } = streamInfo(call)
    const { type, text = '', attachments, entities } = call.activity
    const final = streamType === 'final'
    const stream = streamId ? streams.get(streamId) : { began: call.at, at: 0, sequence: 0, text: '' }
    const wellFormed = final
      ? type === 'message' && streamId && streamSequence === undefined
      : type === 'typing' &&
        !attachments &&
        (streamId ? streamSequence > stream?.sequence : text && streamSequence === 1)
    if (!stream || !wellFormed || entities.length !== 1) return refusal(400, 'BadRequest')
    const open = call.conversationId.startsWith('a:') && !stream.final && call.at - stream.began <= 120_000
    if (!open || !text.startsWith(stream.text)) return refusal(403, 'ContentStreamNotAllowed')
    if (call.at - stream.at < 1000) return refusal(429, 'Throttled')
    streams.set(streamId ?? call.id, { ...stream, at: call.at, sequence: streamSequence, text, final })
  }

  const connector = await startConnector(async (call) => {
    const answer = (await faults.get(call.conversationId)?.(call)) ?? checkRules(call)
    if (answer) refused.push({ ...call, ...answer })
    return answer
  })
  const of = <Call extends ConnectorCall>(calls: Call[], id: string) =>
    calls.filter((call) => call.conversationId === id)
  return {
    ...connector,
    serviceUrl: `${connector.url}/emea/`,
    faults,
    callsTo: (conversationId: string) => of(connector.calls, conversationId),
    refusedTo: (conversationId: string) => of(refused, conversationId),
  }
}
