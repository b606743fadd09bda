import { existsSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import type { Jiti, JitiOptions } from 'jiti'
import type { Agent } from '../../agent/agent'
import { isAgent } from '../../agent/define-agent'
import { TurnkeepError } from '../../errors'
import { packageFile, packageJson } from './package-files'

const ownRequire = createRequire(__filename)
export const projectAgents = ['ts', 'mts', 'js', 'mjs', 'cjs'].map((extension) => `src/agent.${extension}`)
const sampleAgent = join(__dirname, '..', '..', 'helpdesk', 'agent.js')

export const isSampleAgent = (path: string): boolean => path === sampleAgent

/** In a clone, the sample that people edit is the source, and not the compiled copy. */
export function editableSource(path: string): string {
  return isSampleAgent(path) && process.cwd() === packageFile() ? packageFile('src', 'helpdesk', 'agent.ts') : path
}

/** The arguments of a command that takes an agent module and nothing else. */
export function agentArgument(args: string[]): string | undefined {
  const [module, extra] = parseArgs({ args, allowPositionals: true }).positionals
  if (extra) throw new TurnkeepError('invalid_arguments', `Name one agent module; "${extra}" is one too many.`)
  return module
}

/** The module that was named, or else the project's own agent, or else the sample. */
export function findAgentModule(named?: string): string {
  const path = resolve(named ?? projectAgents.find(existsSync) ?? sampleAgent)
  const found = ['', '.ts', '.js', '.mjs', '.cjs'].map((extension) => path + extension).find(existsSync)
  if (!found) throw new TurnkeepError('agent_not_found', `There is no agent module at ${path}.`)
  return found
}

/** Runs a JavaScript or TypeScript module, and gives its default export. */
export async function loadModule(path: string, load = loadQuickest): Promise<unknown> {
  try {
    const exported = (await load(path)) as { default?: unknown } | undefined
    return exported?.default ?? exported
  } catch (error) {
    const { message = String(error), stack = '' } = error as Partial<Error>
    const place = stack.split('\n').find((line) => /^\s+at /.test(line) && !/node_modules|node:/.test(line))
    const cause = message.split('\nRequire stack')[0]!.replace(/\s+/g, ' ').trim()
    const where = place && !place.includes(dirname(__dirname)) ? ` (${place.trim()})` : ''
    throw new TurnkeepError('agent_not_loaded', `${path} could not be loaded: ${cause}${where}`, { cause: error })
  }
}

export function asAgent(exported: unknown, path: string): Agent {
  if (isAgent(exported)) return exported
  throw new TurnkeepError('invalid_agent', `${path} must export an agent: export default defineAgent({ ... }).`)
}

/** Node never forgets an ES module, so this loads the project's as CommonJS, which `require.cache` can drop. */
export function loadReloadable(path: string): Promise<unknown> {
  return loadModule(path, async () => {
    const jiti = await compiler(path)
    try {
      return jiti(path) as unknown
    } catch (error) {
      if (!/await|async/i.test(String(error))) throw error
      // It has a top-level `await`.
      return jiti.evalModule(readFileSync(path, 'utf8'), { filename: path, async: true, forceTranspile: true })
    }
  })
}

async function loadQuickest(path: string): Promise<unknown> {
  // Node loads most JavaScript itself, which is much quicker than starting a compiler.
  if (/\.[cm]?js$/.test(path)) {
    try {
      return ownRequire(path)
    } catch (error) {
      const { code = '' } = error as NodeJS.ErrnoException
      if (!(error instanceof SyntaxError) && !/MODULE_NOT_FOUND|^ERR_REQUIRE_|^ERR_UNKNOWN_FILE/.test(code)) throw error
    }
  }
  return (await compiler(path)).import(path)
}

export async function compiler(path: string, options?: JitiOptions): Promise<Jiti> {
  const { createJiti } = await import('jiti')
  return createJiti(path, { alias: aliases(path), interopDefault: false, ...options })
}

/** Lets a module anywhere on disk import this very package, and zod if it has none of its own. */
function aliases(path: string): Record<string, string> {
  const names = Object.keys(packageJson().exports).map((entry) => `turnkeep${entry.slice(1)}`)
  try {
    createRequire(path).resolve('zod')
  } catch {
    names.push('zod', 'zod/v4')
  }
  return Object.fromEntries(names.map((name) => [name, ownRequire.resolve(name)]))
}
