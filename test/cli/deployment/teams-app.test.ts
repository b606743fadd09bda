import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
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
