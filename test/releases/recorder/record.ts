// Usage: npx jiti test/releases/recorder/record.ts <release> <its checkout, installed and compiled> [recording] [provider]
import assert from 'node:assert'
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { brotliCompressSync } from 'node:zlib'
import { azuriteConnectionString } from '../../support/emulators'
import { startFaultProxy } from '../../support/fault-proxy'
import { startStorage } from '../../support/host'
import { queuesOf, readStored, type QueuedMessage } from '../raw-storage'
import { CONNECTOR, programPath, PROVIDERS, recordingPath, type RecordingName } from '../recording'
import { createClock, startStage, type Provider, type Stage } from '../stage'
import { recordAgent } from './agent-scenes'
import { recordBot } from './bot-scenes'
import { recordControls } from './controls-scenes'
import { recordFeatures } from './feature-scenes'
import type { Studio } from './scene'

const scenes: Record<RecordingName, (studio: Studio) => Promise<object>> = {
  agent: recordAgent,
  bot: recordBot,
  features: recordFeatures,
  controls: recordControls,
}

const [release, checkoutPath, onlyName, onlyProvider] = process.argv.slice(2)
const checkout = resolve(checkoutPath)
// Long past, so that every run of the tests shows that they do not depend on the date.
const BEGINS_AT = Date.parse('2024-03-04T09:05:00Z')
const OPENS_AFTER_SECONDS = 300

/** No request reads a hidden message. So Azurite's clock is moved on, in steps, until each has shown itself. */
async function drainQueues({ storage }: Stage, clock: ReturnType<typeof createClock>) {
  const account = queuesOf(storage.azurite)
  const messages: QueuedMessage[] = []
  for await (const { name } of account.listQueues()) {
    const queue = account.getQueueClient(name)
    clock.set(Date.now())
    const expected = messages.length + (await queue.getProperties()).approximateMessagesCount
    for (const hiddenSeconds of [0, 300, 3600, 86_400, 6 * 86_400, 7 * 86_400 - 1]) {
      clock.set(Date.now() + (OPENS_AFTER_SECONDS + hiddenSeconds) * 1000)
      for (let message; ([message] = (await queue.receiveMessages()).receivedMessageItems), message;) {
        messages.push({ queue: name, text: message.messageText, hiddenSeconds })
        await queue.deleteMessage(message.messageId, message.popReceipt)
      }
    }
    assert.equal(messages.length, expected, `Some messages of ${name} stayed hidden.`)
  }
  return messages
}

async function record(name: RecordingName, provider: Provider) {
  const folder = mkdtempSync(join(tmpdir(), 'turnkeep-recorder-'))
  const agent = join(folder, 'agent.cjs')
  copyFileSync(programPath(name), agent)
  mkdirSync(join(folder, 'node_modules'))
  symlinkSync(checkout, join(folder, 'node_modules', 'turnkeep'))

  // The emulators inherit this environment.
  const emulatorClock = createClock(join(folder, 'clock'))
  Object.assign(process.env, emulatorClock.settings)
  const stage = await startStage(await startStorage(provider))
  stage.clock.set(BEGINS_AT)

  const { azurite, cosmos } = stage.storage
  const proxy = await startFaultProxy({ service: provider, port: cosmos?.port ?? azurite.blobPort })
  const settings = {
    ...(cosmos
      ? { COSMOS_ENDPOINT: proxy.url }
      : { AzureWebJobsStorage: azuriteConnectionString({ ...azurite, blobPort: proxy.port }) }),
    NODE_PATH: join(checkout, 'node_modules'),
    RECORDING: '1',
  }
  const { startHost } = await import(join(checkout, 'test', 'support', 'host.ts'))
  try {
    const notes = await scenes[name]({
      stage,
      proxy,
      startHost: (more) => stage.startHost(agent, { ...settings, ...more }, startHost),
    })
    const opensAt = stage.clock.now() + OPENS_AFTER_SECONDS * 1000
    const messages = await drainQueues(stage, emulatorClock)
    const text = JSON.stringify({ opensAt, stored: await readStored(stage.storage), messages, notes })
    const bytes = brotliCompressSync(text.replaceAll(stage.connector.url, CONNECTOR))
    const path = recordingPath(Number(release), name, provider)
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(path, bytes)
    console.log(`${name} on ${provider}: ${bytes.length} bytes, ${messages.length} queue messages`)
  } finally {
    await Promise.all([stage.stop(), proxy.stop()])
    rmSync(folder, { recursive: true })
  }
}

async function main() {
  for (const name of onlyName ? [onlyName] : Object.keys(scenes)) {
    for (const provider of onlyProvider ? [onlyProvider] : PROVIDERS)
      await record(name as RecordingName, provider as Provider)
  }
}

void main()
