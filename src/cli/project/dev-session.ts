import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import { isListening } from './ports'

export const dataFolder = '.turnkeep'
const file = join(dataFolder, 'dev.json')

const emulatorSettings = z.record(z.string(), z.string()).optional()
const sessionSchema = z.object({
  pid: z.int().positive(),
  port: z.int().min(1).max(65535),
  storageProvider: z.string(),
  azurite: emulatorSettings,
  cosmos: emulatorSettings,
})

/** Where the `turnkeep dev` of this folder and its emulators listen, for the commands run beside it. */
type DevSession = z.infer<typeof sessionSchema>

export const isSet = (name: string): boolean => Boolean(process.env[name]?.trim())

/** Returns the function that withdraws the record, unless a later run has replaced it. */
export function publishDevSession(session: DevSession): () => void {
  mkdirSync(dataFolder, { recursive: true })
  writeFileSync(join(dataFolder, '.gitignore'), '*\n')
  writeFileSync(`${file}.${process.pid}`, JSON.stringify(session))
  renameSync(`${file}.${process.pid}`, file)
  return () => {
    if (readSession()?.pid === session.pid) rmSync(file, { force: true })
  }
}

/** A record left by a process that was killed counts for nothing. */
export async function findDevSession(): Promise<DevSession | undefined> {
  const session = readSession()
  return session && (await isListening(session.port)) ? session : undefined
}

/** After Ctrl-C the shell's prompt can return while Azurite is still saving, and a new one must not load before that. */
export async function awaitEndingSession(): Promise<void> {
  for (let tries = 0; tries < 100 && readSession()?.azurite; tries++) await sleep(100)
}

/** Points the settings at a session's emulators, except where they name a service themselves. */
export function useEmulators({ azurite, cosmos }: DevSession): void {
  const namesAccount = Object.keys(process.env).some((name) => /^AzureWebJobsStorage/i.test(name) && isSet(name))
  if (!namesAccount) Object.assign(process.env, azurite)
  if (!isSet('COSMOS_ENDPOINT')) Object.assign(process.env, cosmos)
}

/** Makes this process work on the same storage as the `turnkeep dev` of this folder, if one runs. */
export async function joinDevSession(): Promise<void> {
  const session = await findDevSession()
  if (!session || session.storageProvider === 'memory') return
  useEmulators(session)
  if (!isSet('STORAGE_PROVIDER')) process.env.STORAGE_PROVIDER = session.storageProvider
}

function readSession(): DevSession | undefined {
  try {
    const session = sessionSchema.parse(JSON.parse(readFileSync(file, 'utf8')))
    process.kill(session.pid, 0)
    return session
  } catch {
    return undefined
  }
}
