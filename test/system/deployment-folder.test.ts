import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { startConnector } from '../support/connector'
import { expectLeanFirstReply } from '../support/first-reply'
import { startHost, startStorage } from '../support/host'
import { startModelServer } from '../support/model-server'
import { projectFolder } from '../support/project-folder'
import { deploymentFolder } from './support/deployment-folder'

let folder
beforeAll(async () => {
  folder = await deploymentFolder('src/helpdesk/agent.ts')
})

async function registered(main, env = {}) {
  const { stdout, stderr } = await folder.run(
    process.execPath,
    [join(__dirname, 'support/list-functions.js'), main],
    env,
  )
  return { triggers: JSON.parse(stdout), log: stderr }
}

test('holds the app and host.json, and nothing local', () => {
  expect(readdirSync(folder.path).sort()).toEqual(['app', 'host.json', 'package.json'])
})

test('registers every function even with no settings, and opens only the routes that hold no data', async () => {
  const { triggers, log } = await registered(folder.main)
  const access = Object.entries(triggers).map(([name, { authLevel, type }]) => [name, authLevel ?? type])
  expect(Object.fromEntries(access)).toEqual({
    messages: 'anonymous',
    console: 'anonymous',
    openApi: 'anonymous',
    health: 'anonymous',
    storageGateway: 'function',
    responses: 'function',
    threads: 'function',
    users: 'function',
    operations: 'function',
    proactive: 'function',
    chat: 'function',
    controls: 'function',
    turnkeepDoctor: 'function',
    turnWorker: 'queueTrigger',
    turnkeepTick: 'timerTrigger',
    journalCleanup: 'timerTrigger',
  })
  expect(triggers.turnWorker).toMatchObject({ queueName: 'wakeups', connection: 'AzureWebJobsStorage' })
  expect(log).toContain('"setting":"AzureWebJobsStorage__blobServiceUri"')
})

test('starts without parsing any SDK', () => {
  const loaded = new Set(['main.mjs'])
  for (const chunk of loaded) {
    const imports = folder.read(`app/${chunk}`).matchAll(/(?:from|import)"\.\/([^"]+)"/g)
    for (const [, name] of imports) loaded.add(name)
  }
  const everything = readdirSync(join(folder.path, 'app'))
  const code = (chunks) => [...chunks].map((chunk) => folder.read(`app/${chunk}`)).join()
  const marks = ['x-ms-blob-type', 'x-ms-documentdb', 'popreceipt', 'IDENTITY_HEADER', 'AI_NoSuchToolError', '/track']
  expect(marks.filter((mark) => code(everything).includes(mark))).toEqual(marks)
  expect(marks.filter((mark) => code(loaded).includes(mark))).toEqual([])
  // One import that zod-imports.ts cannot rewrite brings in every translation. This word is from the Swedish one.
  expect(code(everything).includes('Ogiltig')).toBe(false)
})

test("a bot's first reply loads no other routes", () => expectLeanFirstReply({ agent: folder.main, cwd: folder.path }))

test('completes a turn, and serves the console with its assets', async () => {
  const [storage, model, connector] = await Promise.all([startStorage('cosmos'), startModelServer(), startConnector()])
  const host = await startHost({
    agent: folder.main,
    cwd: folder.path,
    settings: { ...storage.settings, ...model.settings },
  })
  try {
    expect((await host.post('/api/messages', connector.activity('chat', 'hello'))).ok).toBe(true)
    expect(await connector.waitForMessages('chat')).toMatchObject([{ text: 'Echo: hello' }])

    const page = await (await host.get('/api/console')).text()
    const assets = [...page.matchAll(/(?:src|href)="([^"]+\.(?:js|css)[^"]*)"/g)]
    expect(assets.length).toBeGreaterThan(0)
    for (const [, path] of assets) expect((await fetch(new URL(path, `${host.url}/api/console`))).status).toBe(200)
    expect(await (await host.get('/api/openapi.json')).json()).toHaveProperty('paths')
  } finally {
    await host.kill()
    await Promise.all([storage.stop(), model.stop(), connector.stop()])
  }
})

test('a module may register its functions itself, or be CommonJS', async () => {
  const project = projectFolder({
    'own.mjs': `import { registerFunctions } from 'turnkeep'; registerFunctions({ onMessage() {} }, { omit: ['users'] })`,
    'index.mjs': `import './own.mjs'`,
    'both.mjs': `import { registerFunctions } from 'turnkeep'
      const agent = { onMessage() {} }
      registerFunctions(agent, { omit: ['users'] })
      export default agent`,
    'beside.mjs': `import { app } from ${JSON.stringify(require.resolve('@azure/functions'))}
      app.http('chat', { route: 'rooms', handler() {} })
      app.http('mine', { route: 'Usage/{day}', handler() {} })
      export default { onMessage() {} }`,
    'old.cjs': `module.exports = require('turnkeep').defineAgent({})`,
  })
  const functionsOf = async (module) => {
    expect(await project.turnkeep(['build', module])).toMatchObject({ status: 0 })
    return Object.keys((await registered(join(project.path, 'deploy/app/main.mjs'))).triggers)
  }
  const all = await functionsOf('old.cjs')
  expect(all).toContain('users')
  const basic = all.filter((name) => !['chat', 'controls'].includes(name))
  expect(await functionsOf('index.mjs')).toEqual(all.filter((name) => name !== 'users'))
  expect(await functionsOf('both.mjs')).toEqual(all.filter((name) => name !== 'users'))
  expect(await functionsOf('beside.mjs')).toEqual(['chat', 'mine', ...basic])
  expect((await registered(join(project.path, 'deploy/app/main.mjs'))).triggers.chat.route).toBe('rooms')
})

test("a build that cannot succeed says why, and touches neither the last build nor a folder of the user's", async () => {
  const project = projectFolder({
    'src/agent.ts': 'export const agent = {}',
    'deploy/package.json': folder.read('package.json'),
    'deploy/app/main.mjs': 'last build',
    'scripts/mine.sh': 'mine',
  })
  const failure = (message) => ({ status: 1, stderr: expect.stringContaining(message) })
  expect(await project.turnkeep(['build'])).toMatchObject(failure('must export an agent'))
  expect(await project.turnkeep(['build', '--out', 'scripts'])).toMatchObject(failure('did not write'))
  expect(['deploy/app/main.mjs', 'scripts/mine.sh'].map(project.read)).toEqual(['last build', 'mine'])
  expect(await projectFolder().turnkeep(['build'])).toMatchObject(failure('There is no src/agent.ts'))
})
