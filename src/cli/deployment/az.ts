import { exec } from 'node:child_process'
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { TurnkeepError } from '../../errors'

const GRAPH = 'https://graph.microsoft.com/v1.0'

/** Calls Microsoft Graph as the person who is signed in to the Azure CLI. */
export async function graph<T>(method: 'GET' | 'POST' | 'PATCH', path: string, input: object = {}): Promise<T> {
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
  } catch (error) {
    const { stderr, message } = error as Error & { stderr?: string }
    const advice = 'This needs the Azure CLI, "az login", and the right to register applications.'
    throw new TurnkeepError('az_failed', `az failed: ${stderr?.trim() || message}\n${advice}`)
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}
