import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { brotliDecompressSync } from 'node:zlib'
import { startStorage } from '../support/host'
import { writeStored } from './raw-storage'
import { startStage, type Provider } from './stage'

export const RELEASES = [1, 2]
export const PROVIDERS: Provider[] = ['blob', 'cosmos']

/** Stands in a recording for the address of the connector, whose port differs on each run. */
export const CONNECTOR = 'http://127.0.0.1:00000'

/** The program that each recording was made with. A pause holds up a whole app, so `controls` is recorded apart. */
const programs = { agent: 'agent', bot: 'bot', features: 'features', controls: 'features' }
export type RecordingName = keyof typeof programs

export const programPath = (name: RecordingName) => join(__dirname, 'programs', `${programs[name]}.cjs`)
export const recordingPath = (release: number, name: RecordingName, provider: Provider) =>
  join(__dirname, String(release), 'recordings', `${name}-${provider}.json.br`)

/** Each provider, for this release and every later one. */
export const recordingsSince = (first: number) =>
  RELEASES.filter((release) => release >= first).flatMap((release) =>
    PROVIDERS.map((provider): [number, Provider] => [release, provider]),
  )

/**
 * Fresh emulators with what a release left, and today's build on them. Its clock stands five minutes after the release
 * was killed, whatever the date is. `notes` holds what the release told its callers: ids, cards and answers.
 */
export async function openRecording(release: number, name: RecordingName, provider: Provider) {
  const stage = await startStage(await startStorage(provider))
  const text = brotliDecompressSync(readFileSync(recordingPath(release, name, provider)))
  const { opensAt, stored, messages, notes } = JSON.parse(String(text).replaceAll(CONNECTOR, stage.connector.url))
  await writeStored(stage.storage, stored, messages)
  stage.clock.set(opensAt)
  return { ...stage, notes, host: await stage.startHost(programPath(name)) }
}

export type Opened = Awaited<ReturnType<typeof openRecording>>
