import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { brotliDecompressSync } from 'node:zlib'
import { startStorage } from '../support/host'
import { writeStored } from './raw-storage'
import { startStage, type Provider } from './stage'

/** Stands in a recording for the address of the connector, whose port differs on each run. */
export const CONNECTOR = 'http://127.0.0.1:00000'

export const agentPath = (program: string) => join(__dirname, 'fixtures', `${program}.cjs`)

/**
 * Fresh emulators with what release 1 left, and today's build on them. Its clock stands five minutes after release 1
 * was killed, whatever the date is. `notes` holds what release 1 told its callers: ids, cards and answers.
 */
export async function openRecording(program: 'agent' | 'bot', provider: Provider) {
  const stage = await startStage(await startStorage(provider))
  const text = brotliDecompressSync(readFileSync(join(__dirname, 'recordings', `${program}-${provider}.json.br`)))
  const { opensAt, stored, messages, notes } = JSON.parse(String(text).replaceAll(CONNECTOR, stage.connector.url))
  await writeStored(stage.storage, stored, messages)
  stage.clock.set(opensAt)
  return { ...stage, notes, host: await stage.startHost(agentPath(program)) }
}

export type Opened = Awaited<ReturnType<typeof openRecording>>
