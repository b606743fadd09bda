// Real hosts with a heap of 300 MB.
import { randomBytes, randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { BlobServiceClient } from '@azure/storage-blob'
import { GatewayStorage } from 'turnkeep/storage'
import { startStack, type ApiHost, type Stack } from '../support/api-stack'
import { startConnector } from '../support/connector'

const MB = 2 ** 20
const pdf = Buffer.concat([Buffer.from('%PDF-1.7\n'), randomBytes(10 * MB - 9)])
const url = `data:application/pdf;base64,${pdf.toString('base64')}`
const twelve = (each) => Promise.all(Array.from({ length: 12 }, (_, n) => each(n)))

let stack: Stack
let host: ApiHost
beforeAll(async () => {
  stack = await startStack('blob', 'upload-agent.js')
  host = await stack.startHost({ NODE_OPTIONS: '--max-old-space-size=300' })
  stack.model.script = ({ messages }) => {
    stack.model.requests.length = 0
    const files = messages.flatMap(({ content }) => content).filter((part) => part.file?.file_data === url)
    return { text: `I have ${files.length} file.`, delayMs: 300 }
  }
})
afterAll(() => stack.stop())

async function storedMegabytes() {
  const blobs = BlobServiceClient.fromConnectionString(stack.storage.azurite.connectionString)
  let bytes = 0
  const container = blobs.getContainerClient('threads')
  if (await container.exists())
    for await (const blob of container.listBlobsFlat()) bytes += blob.properties.contentLength
  return bytes / MB
}

/** Sends it until it is taken. Gives the answer, and how often it was told to come back. */
async function insist(path: string, body: object) {
  const text = JSON.stringify(body)
  for (let refusals = 0; ; refusals++) {
    const response = await host.post(path, text)
    const answer = await response.text()
    if (response.status !== 503) return { status: response.status, answer, refusals }
    expect([response.headers.get('retry-after'), answer]).toEqual(['5', expect.stringContaining('instance_busy')])
    await sleep(1000 + 150 * (refusals % 7))
  }
}

const input = [{ role: 'user', content: [{ type: 'input_file', filename: 'a.pdf', file_data: url }] }]
const message = { id: 'm', role: 'user', parts: [{ type: 'file', filename: 'a.pdf', url }] }

test('twelve 10 MB uploads at once, in every form of the API, are each answered and stored once', async () => {
  const before = await storedMegabytes()
  const forms = [
    () => insist('/api/v1/responses', { input }),
    () => insist('/api/v1/responses', { input, stream: true }),
    (n) => insist('/api/chat', { id: `chat ${n}`, message }),
  ]
  const uploading = twelve((n) => forms[n % 3](n))
  expect(await insist('/api/v1/responses', { input: 'hello' })).toMatchObject({ status: 200, refusals: 0 })
  const results = await uploading
  for (const result of results) expect(result).toMatchObject({ status: 200, answer: expect.stringMatching(/1 /) })
  expect(results.some(({ refusals }) => refusals > 0)).toBe(true)
  // As base64, a file takes a third more.
  expect(((await storedMegabytes()) - before) / 12).toBeCloseTo(40 / 3, 0)

  const pages = await twelve((n) => host.read(`chat/chat ${2 + 3 * (n % 4)}`))
  expect(pages.map(({ messages }) => messages[0].parts[0].url === url)).toEqual(Array(12).fill(true))
})

test('twelve 10 MB files in Teams are fetched and answered, and so are twelve later messages about them', async () => {
  const connector = await startConnector(undefined, (_body, _request, response) => void response.end(pdf))
  const attachments = [
    { contentType: 'application/pdf', name: 'a.pdf', contentUrl: `${connector.url}/v3/attachments/a` },
  ]
  const chats = await twelve(() => randomUUID())
  try {
    for (const [index, more] of [{ attachments }, {}].entries()) {
      await twelve((n) => host.post('/api/messages', connector.activity(chats[n], 'Read it.', more)))
      await twelve((n) => connector.waitForMessages(chats[n], index + 1, 120_000))
    }
    expect(new Set(connector.texts())).toEqual(new Set(['I have 1 file.']))
  } finally {
    await connector.stop()
  }
})

test("twelve 10 MB writes to the storage gateway all succeed, since its client comes back when it's told to", async () => {
  const storage = new GatewayStorage({ url: host.url })
  const results = await twelve((n) => storage.write({ [`large/${n}`]: { text: url.slice(0, 10 * MB) } }))
  for (const result of results) result.assertSucceeded()
  const lengths = await twelve(async (n) => (await storage.read([`large/${n}`])).value(`large/${n}`).text.length)
  expect(lengths).toEqual(Array(12).fill(10 * MB))
})
