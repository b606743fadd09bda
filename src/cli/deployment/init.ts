import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, relative, resolve, sep } from 'node:path'
import { parseArgs } from 'node:util'
import { TurnkeepError } from '../../errors'
import { projectAgents } from '../project/agent-module'
import { packageFile } from '../project/package-files'
import { firstTest } from './init-first-test'
import { asArgument, projectManifest } from './init-manifest'
import { starterAgent, starterTsconfig } from './init-starter'
import { deployWorkflow } from './init-workflow'

const ignored = ['node_modules/', '/deploy/', '.turnkeep/', '.azure/', 'local.settings.json', 'replay.html']

/** Adds what a deployable project lacks. It replaces no file, so it can be run again, or around existing code. */
export async function run(args: string[]): Promise<void> {
  const { positionals } = parseArgs({ args, allowPositionals: true })
  const [target = '.', ...extra] = positionals
  if (extra.length > 0) throw new TurnkeepError('invalid_arguments', 'Name one folder or one agent module.')
  const namesModule = /\.[cm]?[jt]s$/i.test(target)
  const project = resolve(namesModule ? '.' : target)
  const usualAgent = projectAgents.find((path) => existsSync(join(project, path))) ?? 'src/agent.ts'
  const agent = namesModule ? existingAgent(project, target) : usualAgent
  const name = projectName(project)
  const test = firstTest(project, agent)
  // Worked out before anything is written, as it fails on a package.json that cannot be read.
  const manifest = await projectManifest(project, name, agent, Object.keys(test).length > 0)

  const files: Record<string, string | Buffer> = {
    [agent]: starterAgent,
    ...(manifest.runsTests && test),
    ...(/ts$/i.test(agent) && { 'tsconfig.json': starterTsconfig(agent) }),
    ...Object.fromEntries(templateFiles().map((path) => [path, readFileSync(packageFile(path))])),
    'azure.yaml': readFileSync(packageFile('azure.yaml'), 'utf8').replace(/^name: .*/, `name: '${name}'`),
    '.github/workflows/deploy.yml': deployWorkflow(asArgument(agent)),
  }
  for (const [path, content] of Object.entries(files)) {
    const file = join(project, path)
    const kept = existsSync(file)
    mkdirSync(dirname(file), { recursive: true })
    if (!kept) writeFileSync(file, content)
    console.log(`${kept ? 'kept ' : 'wrote'}  ${path}`)
  }
  writeFileSync(join(project, 'package.json'), manifest.text)
  ignoreLocalFiles(join(project, '.gitignore'))

  for (const warning of manifest.warnings) console.warn(warning)
  const where = project === process.cwd() ? '' : `, in ${target}`
  console.log(`\nNext${where}: "npm install", then "npm start" to try the agent, or "azd up" to deploy it.`)
}

function existingAgent(project: string, path: string): string {
  if (existsSync(path)) return relative(project, resolve(path)).replaceAll(sep, '/')
  throw new TurnkeepError('agent_not_found', `There is no ${path}. Leave it out to get a starter agent.`)
}

/** A name that npm and azd both take. */
function projectName(project: string): string {
  const name = (
    basename(project)
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? []
  ).join('-')
  return name.length < 2 || name === 'turnkeep' ? 'agent' : name
}

function templateFiles(): string[] {
  const infra = readdirSync(packageFile('infra'), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(packageFile(), join(entry.parentPath, entry.name)))
  return ['host.json', 'local.settings.sample.json', ...infra.sort()]
}

function ignoreLocalFiles(gitignore: string): void {
  const text = existsSync(gitignore) ? readFileSync(gitignore, 'utf8') : ''
  const present = text.split('\n').map((line) => line.trim())
  const missing = ignored.filter((line) => !present.includes(line))
  if (missing.length > 0) appendFileSync(gitignore, `${/[^\n]$/.test(text) ? '\n' : ''}${missing.join('\n')}\n`)
}
