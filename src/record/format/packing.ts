// A head is written three times a turn, and more of it is field names, times and links than words. So its structure
// is stored deflated, and beside that each text once, as it is: whatever users wrote can still be searched for.
import { deflateRawSync, inflateRawSync } from 'node:zlib'

/** Deflate's preset dictionary: the usual run of a head. It is part of the stored format, and must never change. */
const USUAL =
  '{"version":{"revision":0,"commits":"^"},"life":{"generation":0,"createdAt":1800000000000,"activeAt":1800000000000},' +
  '"chat":{"conversation":{"channelId":"msteams","conversationId":"^","isGroup":true,"user":{"id":"^","name":"^",' +
  '"aadObjectId":"^","tenantId":"^"}},"address":{"serviceUrl":"^","channelId":"msteams","conversationId":"^1",' +
  '"bot":{"id":"^","name":"^"},"type":"personal","tenantId":"^5"}},"inbox":{"waiting":[],"reminders":[],"accepted":0,' +
  '"recent":{"latest":"^","earlier":{"starts":"^","keys":{"item":"^"}}},"lastSubmitted":"^"},"work":{"lease":' +
  '{"token":"^","until":1800000000000},"busySince":0},"ledger":{"open":[],"recorded":0},"outbox":{"unsent":[{"id":"^",' +
  '"at":1800000000000,"replies":{"json":"^"},"status":"queued","reply":0,"part":0,"turn":0}],"undelivered":[]},' +
  '"history":{"edition":0,"position":0,"log":{"links":[],"tail":[]}},"journal":{"lastTurn":0,"sequence":0,"open":[],' +
  '"index":{"listedAt":1800000000000,"oldestAt":1800000000000,"entries":["^"],"activity":"^","age":"^"},' +
  '"active":{"turn":0,"input":{"key":"^","traceparent":"^","kind":"message","at":1800000000000,"body":{"json":"^"}},' +
  '"startedAt":1800000000000,"modelSteps":0,"stalls":0,"cards":[],"status":"thinking","messages":{"links":[],"tail":[]}}' +
  '{"kind":"execution","execution":{"id":"^","ordinal":0,"turn":0,"toolName":"^","requestedBy":"input":{"json":"^"},' +
  '"run":{"replay":"never","safe","timeoutMs":60000,"attempts":1,"inputHash":"^"},"updatedAt":"finishedAt":"result":' +
  '"calling","calls":[{"callId":"^"}],"patches":[],"inFlight","toolStart","toolEnd","executionId":"^","toolName":"^"' +
  '"data":{"role":"user","content":"^"}},"data":{"role":"assistant","content":"^"}},"data":{"kind":"turn","events":' +
  '{"links":[],"tail":[{"position":0,"at":1800000000000,"data":{"type":"input","kind":"message","text":"^","user":' +
  '"data":{"type":"step","durationMs":0,"usage":{"inputTokens":0,"outputTokens":0,"cachedInputTokens":0,' +
  '"reasoningTokens":0}}},"data":{"type":"text","text":"^"}},"data":{"type":"turnEnd","status":"completed","usage":' +
  '"data":{"kind":"checkpoint","checkpoint":{"id":"^","turn":0,"at":1800000000000,"state":{"encoded":{"json":"^"},' +
  '"hash":"^"},"edition":0,"position":0}}},"data":{"kind":"delivery","attempts":1}}]}}'

const dictionary = Buffer.from(USUAL)
const usualWords = new Set(USUAL.match(/[a-z]+/gi))

/** Stands for the next text, or with a number for one that came before. */
const MARK = '^'

const isStructure = (text: string): boolean =>
  usualWords.has(text) || /^[bps]0[0-9a-z]{8}[0-9a-f]{10}(:\d)?$/.test(text)

export interface Packed {
  structure: string
  texts: string[]
}

/** Changes a parsed value in place, in the order of its JSON. A reviver takes several times as long as the parsing. */
function changeTexts(value: object, change: (text: string) => unknown): void {
  const parts = value as Record<string, unknown>
  for (const name of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    const part = parts[name]
    if (typeof part === 'string') parts[name] = change(part)
    else if (typeof part === 'object' && part !== null) changeTexts(part, change)
  }
}

export function pack(value: unknown): Packed {
  const texts = new Map<string, number>()
  const structure = JSON.stringify(value, (_name, part: unknown) => {
    if (typeof part !== 'string' || isStructure(part)) return part
    if (texts.has(part)) return MARK + texts.get(part)
    texts.set(part, texts.size)
    return MARK
  })
  return { structure: deflateRawSync(structure, { dictionary }).toString('base64'), texts: [...texts.keys()] }
}

export function unpack({ structure, texts }: Packed): unknown {
  let next = 0
  const root = [JSON.parse(inflateRawSync(Buffer.from(structure, 'base64'), { dictionary }).toString()) as unknown]
  changeTexts(root, (text) => (text.startsWith(MARK) ? texts[text === MARK ? next++ : Number(text.slice(1))] : text))
  return root[0]
}
