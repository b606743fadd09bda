import { exec } from 'node:child_process'
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { TurnkeepError } from '../../errors'

const GRAPH = 'https://graph.microsoft.com/v1.0'

const PATIENCE_MS = 120_000

/** What Graph says of an application that has not reached all of its servers yet. The last comes with a 403. */
const NOT_KNOWN_YET =
  /Request_ResourceNotFound|does not reference a valid application|backing application of the service principal/i

type Method = 'GET' | 'POST' | 'PATCH'

/** Calls Microsoft Graph as the person who is signed in to the Azure CLI, and waits for it to learn of a new application. */
export async function graph<T>(method: Method, path: string, input: object = {}): Promise<T> {
  const until = Date.now() + PATIENCE_MS
  for (let tries = 0; ; tries++) {
    try {
      return await azRest<T>(method, path, input)
    } catch (error) {
      const { stderr, message } = error as Error & { stderr?: string }
      const said = stderr?.trim() || message
      if (!NOT_KNOWN_YET.test(said) || Date.now() > until) {
        throw new TurnkeepError('az_failed', `az failed: ${said}\n${adviceFor(said)}`)
      }
    }
    if (tries === 0)
      console.error('Microsoft Graph does not know the new application yet. Waiting for up to two minutes.')
    await sleep(Math.min(250 * 2 ** tries, 10_000))
  }
}

function adviceFor(said: string): string {
  if (NOT_KNOWN_YET.test(said)) return 'Graph still does not know the new application. Run this again in a few minutes.'
  if (/Authorization_RequestDenied|Insufficient privileges/i.test(said))
    return 'You need the right to register applications.'
  return 'This needs the Azure CLI and "az login". It is safe to run again.'
}

async function azRest<T>(method: Method, path: string, input: object): Promise<T> {
  // On Windows az is a batch file, which only a shell runs. So what a user typed goes in a file, never in the command.
  const folder = await mkdtemp(join(tmpdir(), 'turnkeep-'))
  try {
    const ascii = JSON.stringify(input).replace(
      /[^ -~]/g,
      (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
    )
    await writeFile(join(folder, 'input.json'), ascii)
    const flag = method === 'GET' ? '--uri-parameters' : '--body'
    const command = `az rest --method ${method} --uri ${GRAPH}/${path} ${flag} @input.json --output json`
    const { stdout } = await promisify(exec)(command, { cwd: folder })
    return JSON.parse(stdout.trim() || 'null') as T
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}
