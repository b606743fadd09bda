import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { TurnkeepError } from '../../errors'
import { findAgentModule, projectAgents } from '../project/agent-module'
import { packageFile } from '../project/package-files'
import { bundleApp } from './bundle'
import { checkOptions } from './check-options'
import { readJsonObject } from './json-object'

const manifest = { name: 'turnkeep-deployment', private: true, main: 'app/main.mjs' }

/** Writes a folder that Azure Functions can run as it is: no node_modules, no local settings. */
export async function run(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    options: { out: { type: 'string', default: 'deploy' } },
    allowPositionals: true,
  })
  if (positionals.length > 1) throw new TurnkeepError('invalid_arguments', 'Name one agent module at most.')
  const project = process.cwd()
  const out = resolve(values.out)
  const agentModule = positionals[0] ?? projectAgents.find(existsSync)
  // Other commands fall back on the sample agent, which nobody means to deploy by accident.
  if (!agentModule) {
    const message = 'There is no src/agent.ts. Name your agent module, or run "turnkeep init".'
    throw new TurnkeepError('agent_not_found', message)
  }
  await assertReplaceable(out)
  const { warnings, registersItself } = await checkOptions(findAgentModule(agentModule))
  const chunks = await bundleApp(project, findAgentModule(agentModule), join(out, 'app'), registersItself)
  for (const warning of warnings) console.warn(warning)

  // The manifest goes in first and is never removed, so a folder that a build left half done is known to be ours.
  mkdirSync(out, { recursive: true })
  writeFileSync(join(out, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`)
  for (const old of readdirSync(out)) if (old !== 'package.json') rmSync(join(out, old), { recursive: true })
  mkdirSync(join(out, 'app'))
  for (const { path, contents } of chunks) writeFileSync(path, contents)
  copyFileSync(existsSync('host.json') ? 'host.json' : packageFile('host.json'), join(out, 'host.json'))

  const megabytes = chunks.reduce((sum, { contents }) => sum + contents.length, 0) / 1e6
  console.log(`Built ${relative(project, out)} from ${agentModule}: ${megabytes.toFixed(1)} MB of code.`)
}

async function assertReplaceable(out: string): Promise<void> {
  if (!existsSync(out) || readdirSync(out).length === 0) return
  if ((await readJsonObject(join(out, 'package.json')))?.name === manifest.name) return
  const message = `${out} holds files that "turnkeep build" did not write. Move them, or choose a folder with --out.`
  throw new TurnkeepError('output_not_empty', message)
}
