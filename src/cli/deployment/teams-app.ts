import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { strToU8, zipSync } from 'fflate'
import { z } from 'zod'
import type { Agent } from '../../agent/agent'
import { isAgent } from '../../agent/define-agent'
import { messageOf, TurnkeepError } from '../../errors'
import { isKeyVaultReference } from '../../functions/agent-options'
import { settingNames } from '../../functions/settings'
import { agentArgument, findAgentModule, loadModule } from '../project/agent-module'
import { readJsonObject } from './json-object'
import { botFor, listedInCopilot, type Manifest } from './teams-manifest'

const filled = z.string().trim().min(1)
const outputsSchema = z.object({
  AZURE_ENV_NAME: filled,
  AZURE_RESOURCE_GROUP: filled,
  DEPLOYED_APP_NAME: filled,
  DEPLOYED_APP_URL: z.url(),
  DEPLOYED_BOT_ID: z.guid(),
  DEPLOYED_BOT_NAME: filled,
  DEPLOYED_SETTINGS: filled,
})
type Outputs = z.output<typeof outputsSchema>

const teamsFolder = join('infra', 'teams')
const icons = ['color.png', 'outline.png']

/** azd runs this after a deployment, with the outputs of infra/main.bicep in the environment. */
export async function run(args: string[]): Promise<void> {
  const options = { copilot: { type: 'boolean' }, starter: { type: 'string', multiple: true } } as const
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true })
  if (values.starter && !values.copilot) throw new TurnkeepError('invalid_arguments', '--starter needs --copilot.')
  const starters = values.copilot ? (values.starter ?? []) : undefined
  const module = findAgentModule(agentArgument(positionals))
  const outputs = readOutputs()
  const folder = join('.azure', outputs.AZURE_ENV_NAME)
  const zip = join(folder, 'teams-app.zip')
  const settings = join(folder, 'deployed.settings.json')
  const archive = await teamsPackage(outputs, await agentIn(module), starters)
  mkdirSync(folder, { recursive: true })
  writeFileSync(zip, archive)
  writeFileSync(settings, `${JSON.stringify({ Values: settingsForCommands(outputs) }, null, 2)}\n`)
  console.log(nextSteps(outputs, zip, settings))
}

function readOutputs(): Outputs {
  const parsed = outputsSchema.safeParse(process.env)
  if (parsed.success) return parsed.data
  const names = parsed.error.issues.map(({ path }) => path.join('.')).join(', ')
  const advice = 'azd sets them: run "azd up", or "azd hooks run postdeploy" once the app is provisioned.'
  throw new TurnkeepError('not_deployed', `Missing or not valid: ${names}. ${advice}`)
}

/** Only Azure can follow a reference, and a command would send it as if it were the key. */
function settingsForCommands({ DEPLOYED_SETTINGS }: Outputs): object {
  const entries = Object.entries(JSON.parse(DEPLOYED_SETTINGS) as object)
  return Object.fromEntries(
    entries.filter(([name, value]) => !settingNames.includes(name) || !isKeyVaultReference(String(value))),
  )
}

/** The app is deployed by now, so an agent that cannot be loaded here only leaves the manifest as it is written. */
async function agentIn(module: string): Promise<Agent | undefined> {
  const exported = await loadModule(module).catch((error: unknown) => {
    console.warn(`The manifest's commands were not checked against the agent's. ${messageOf(error)}`)
  })
  return isAgent(exported) && !exported.hosted ? exported : undefined
}

/** With `starters`, even none, the bot is listed in Copilot too. */
async function teamsPackage(outputs: Outputs, agent: Agent | undefined, starters?: string[]): Promise<Uint8Array> {
  const missing = ['manifest.json', ...icons].map((file) => join(teamsFolder, file)).find((path) => !existsSync(path))
  if (missing) throw new TurnkeepError('file_missing', `${missing} is missing. "turnkeep init" writes it again.`)
  const written = ((await readJsonObject(join(teamsFolder, 'manifest.json'))) ?? {}) as Manifest
  if (agent && Array.isArray(written.bots)) written.bots = written.bots.map((bot) => botFor(bot, agent))
  // Filled in as values, not as text, so that a quotation mark in the bot's name cannot break the JSON.
  const manifest = JSON.stringify(
    starters ? listedInCopilot(written, starters) : written,
    (_key, value: unknown) =>
      typeof value === 'string'
        ? value.replace(/\$\{(\w+)\}/g, (placeholder, name: string) => outputs[name as keyof Outputs] ?? placeholder)
        : value,
    2,
  )
  return zipSync({
    'manifest.json': strToU8(manifest),
    ...Object.fromEntries(icons.map((icon) => [icon, readFileSync(join(teamsFolder, icon))])),
  })
}

function nextSteps(outputs: Outputs, zip: string, settings: string): string {
  const app = `--resource-group ${outputs.AZURE_RESOURCE_GROUP} --name ${outputs.DEPLOYED_APP_NAME}`
  const hostKey = `az functionapp keys list ${app} --query functionKeys.default --output tsv`
  return `
Bot       ${outputs.DEPLOYED_APP_URL}/api/messages
Console   ${outputs.DEPLOYED_APP_URL}/api/console
Health    ${outputs.DEPLOYED_APP_URL}/api/health

Teams     Upload ${zip} under Apps > Manage your apps > Upload an app.

Keys      A function's own key opens that function only (threads, responses, storageGateway, ...):
          az functionapp function keys list ${app} --function-name threads --query default --output tsv
          The host key opens all of them:
          ${hostKey}

Commands  doctor, check and cleanup work on this deployment's data when given:
          --settings ${settings}

New roles can take up to 30 minutes to work, and health fails until they do. Now try the deployed app:
          npx turnkeep doctor --url ${outputs.DEPLOYED_APP_URL} --key "$(${hostKey})"
`
}
