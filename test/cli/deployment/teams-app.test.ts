import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { AppManifestUtils } from '@microsoft/app-manifest'
import { strFromU8, unzipSync } from 'fflate'
import { projectFolder } from '../../support/project-folder'

const outputs = {
  AZURE_ENV_NAME: 'dev',
  AZURE_RESOURCE_GROUP: 'rg-dev',
  DEPLOYED_APP_NAME: 'func-abc',
  DEPLOYED_APP_URL: 'https://app.example',
  DEPLOYED_BOT_ID: '22222222-2222-4222-8222-222222222222',
  DEPLOYED_BOT_NAME: 'The "$&" desk',
  DEPLOYED_SETTINGS: '{"STORAGE_PROVIDER":"blob","MODEL_API_KEY":"@Microsoft.KeyVault(VaultName=v;SecretName=s)"}',
}

/** Against the copy of Microsoft's schema that its package holds, of the version that the manifest names. */
const faultsOf = (manifest) => {
  const path = manifest.$schema.replace('https://developer.microsoft.com', '@microsoft/app-manifest/build')
  return AppManifestUtils.validateAgainstSchema(manifest, JSON.parse(readFileSync(require.resolve(path), 'utf8')))
}

test('makes a Teams package for the deployed bot, and prints the addresses and how to get a key', async () => {
  const project = projectFolder()
  await project.turnkeep(['init'])
  const { status, stdout } = await project.turnkeep(['teams-app'], outputs)

  expect(status).toBe(0)
  expect(stdout).toContain('https://app.example/api/messages')
  expect(stdout).toContain('https://app.example/api/console')
  expect(stdout).toContain('az functionapp function keys list --resource-group rg-dev --name func-abc')
  expect(stdout.trim().split('\n').at(-1)).toContain('npx turnkeep doctor --url https://app.example --key "$(az ')
  expect(JSON.parse(project.read(/--settings (.*)/.exec(stdout)[1]))).toEqual({ Values: { STORAGE_PROVIDER: 'blob' } })

  const zip = unzipSync(readFileSync(join(project.path, /Upload (\S+)/.exec(stdout)[1])))
  const text = strFromU8(zip['manifest.json'])
  const manifest = JSON.parse(text)
  expect(text).not.toContain('${')
  expect(manifest).toMatchObject({
    id: outputs.DEPLOYED_BOT_ID,
    name: { short: outputs.DEPLOYED_BOT_NAME },
    bots: [{ botId: outputs.DEPLOYED_BOT_ID }],
  })
  expect([await faultsOf(manifest), manifest.copilotAgents]).toEqual([[], undefined])
  const pngSize = (file) => [16, 20].map((offset) => Buffer.from(zip[file]).readUInt32BE(offset))
  expect(pngSize(manifest.icons.color)).toEqual([192, 192])
  expect(pngSize(manifest.icons.outline)).toEqual([32, 32])
})

test("lists the agent's commands, in the manifest's words where it has any, and takes files", async () => {
  const project = projectFolder()
  await project.turnkeep(['init'])
  const names = ['/COUNT', ...Array.from({ length: 11 }, (_, index) => `/c${index}`)]
  const commands = names.map((name) => `'${name}'() {}`)
  writeFileSync(join(project.path, 'own.cjs'), `module.exports = { attachments: true, commands: { ${commands} } }`)
  const { stdout } = await project.turnkeep(['teams-app', 'own.cjs'], outputs)
  const zip = unzipSync(readFileSync(join(project.path, /Upload (\S+)/.exec(stdout)[1])))
  const [{ supportsFiles, commandLists }] = JSON.parse(strFromU8(zip['manifest.json'])).bots
  expect(supportsFiles).toBe(true)
  expect(commandLists[0].commands).toEqual([
    { title: '/count', description: expect.stringContaining('Count how often') },
    ...names.slice(1, 10).map((title) => ({ title, description: `Run ${title}` })),
  ])
})

describe('--copilot', () => {
  let project
  const manifestFile = () => join(project.path, 'infra/teams/manifest.json')
  const run = (...args) => project.turnkeep(['teams-app', ...args], outputs)
  async function listed(...args) {
    const { stdout } = await run('--copilot', ...args)
    const zip = unzipSync(readFileSync(join(project.path, /Upload (\S+)/.exec(stdout)[1])))
    const manifest = JSON.parse(strFromU8(zip['manifest.json']))
    expect(await faultsOf(manifest)).toEqual([])
    return manifest
  }
  const startersOf = (...titles) => ({
    scopes: ['copilot'],
    commands: titles.map((title) => ({ title, description: title })),
  })
  beforeEach(() => (project = projectFolder()).turnkeep(['init']))

  test("lists the bot as a custom engine agent with its starters, as Microsoft's schema allows", async () => {
    const manifest = await listed('--starter', ' Open a "ticket" ', '--starter', 'x'.repeat(128))
    expect(manifest.copilotAgents).toEqual({ customEngineAgents: [{ id: outputs.DEPLOYED_BOT_ID, type: 'bot' }] })
    expect(manifest.bots).toMatchObject([
      {
        scopes: ['personal', 'groupChat', 'team', 'copilot'],
        commandLists: [{ scopes: ['personal', 'groupChat', 'team'] }, startersOf('Open a "ticket"', 'x'.repeat(128))],
      },
    ])
    expect(
      await faultsOf({ ...manifest, $schema: manifest.$schema.replace('21', '19'), manifestVersion: '1.19' }),
    ).not.toEqual([])
  })

  test('has a starter by default, and keeps the starters and the later version that a manifest has', async () => {
    const manifest = await listed()
    expect(manifest.bots[0].commandLists[1]).toEqual(startersOf('What can you help me with?'))
    manifest.bots[0].commandLists[1] = startersOf('Mine')
    const own = JSON.stringify(manifest).replaceAll('1.21', '1.23')
    writeFileSync(manifestFile(), own)
    expect(await listed()).toEqual(JSON.parse(own))
  })

  test.each([
    [['--starter', 'Hi'], '--starter needs --copilot'],
    [['--copilot', '--starter', 'x'.repeat(129)], '1 to 128 characters'],
  ])('refuses what Microsoft would: %#', async (args, message) => {
    expect(await run(...args)).toMatchObject({ status: 1, stderr: expect.stringContaining(message) })
  })
})

test('names what is missing: an output of the deployment, or a file of the project', async () => {
  const project = projectFolder()
  expect(await project.turnkeep(['teams-app'], { ...outputs, DEPLOYED_BOT_ID: '' })).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/DEPLOYED_BOT_ID\. .*"azd up"/),
  })
  expect(await project.turnkeep(['teams-app'], outputs)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('manifest.json is missing'),
  })
})
