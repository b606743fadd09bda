// azd runs this before it provisions and before it deploys, so that no environment starts with another's settings.
import { parseArgs } from 'node:util'
import { z } from 'zod'
import { requiredSettingsOf } from '../../agent/define-agent'
import { messageOf, TurnkeepError } from '../../errors'
import { localHostMark, settingNames } from '../../functions/settings'
import { agentArgument, findAgentModule } from '../project/agent-module'
import { readJsonFile } from '../project/json-file'
import { loadApp } from '../project/load-app'

const SHARED = 'infra/app-settings.json'
const OWN = 'infra/environments.json'

export const help = `Usage: turnkeep check-settings [agent-module] [--environment NAME] [--provisioned]

Exits with 1 unless ${OWN} gives the environment each of the agent's "requiredSettings".
azd runs it before it provisions, and before it deploys.

  --environment  The environment to check. By default, the one that AZURE_ENV_NAME names.
  --provisioned  Also check that "azd provision" has given those values to the app.`

const valuesSchema = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String))
type Values = z.output<typeof valuesSchema>

export async function run(args: string[]): Promise<void> {
  const options = { environment: { type: 'string' }, provisioned: { type: 'boolean' } } as const
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true })
  const path = findAgentModule(agentArgument(['--', ...positionals]))
  const name = (values.environment ?? process.env.AZURE_ENV_NAME)?.trim()
  if (!name) throw new TurnkeepError('invalid_arguments', 'Name the environment with --environment.')

  const shared = await read(SHARED, valuesSchema, '{"NAME": "value"}')
  const environments = await read(OWN, z.record(z.string(), valuesSchema), '{"staging": {"NAME": "value"}}')
  // The template finds the environment in any letter case too.
  const own = Object.entries(environments).find(([other]) => other.toLowerCase() === name.toLowerCase())?.[1] ?? {}
  const deployed = valuesSchema.parse(JSON.parse(process.env.DEPLOYED_SETTINGS || '{}'))
  const required = await requiredBy(path, { ...deployed, ...shared, ...own }, name)

  const problems = required.flatMap((setting) => {
    if (!own[setting]?.trim()) {
      const isShared =
        setting in shared ? ` The value in ${SHARED} does not count, since every environment would get it.` : ''
      return `The agent needs ${setting}. Give it under "${name}" in ${OWN}.${isShared}`
    }
    const isStale = values.provisioned && deployed[setting] !== own[setting]
    return isStale ? `The app in "${name}" does not have the ${setting} of ${OWN} yet. Run "azd provision" first.` : []
  })
  if (problems.length > 0) throw new TurnkeepError('invalid_settings', problems.join('\n'))

  const borrowed = Object.keys(shared).filter((setting) => !settingNames.includes(setting) && !(setting in own))
  if (borrowed.length > 0) {
    console.warn(`Every environment gets ${borrowed.join(', ')} from ${SHARED}. Move what must differ to ${OWN}.`)
  }
  console.log(required.length > 0 ? `"${name}" has its own ${required.join(', ')}.` : 'The agent requires no settings.')
}

async function read<T>(file: string, schema: z.ZodType<T>, shape: string): Promise<T> {
  const { data } = schema.safeParse((await readJsonFile(file)) ?? {})
  if (data) return data
  throw new TurnkeepError('invalid_settings_file', `${file} must look like ${shape}.`)
}

/** The module loads with the environment's settings, and not with local.settings.json, as it will on Azure. */
async function requiredBy(path: string, settings: Values, environment: string): Promise<string[]> {
  Object.assign(process.env, settings, { [localHostMark]: String(process.pid) })
  try {
    return requiredSettingsOf((await loadApp(path)).agent)
  } catch (error) {
    const advice = `If it lacks a setting, give that under "${environment}" in ${OWN}, or set it in this shell.`
    throw new TurnkeepError('agent_not_loaded', `${messageOf(error)}\n${advice}`)
  }
}
