import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { startConnector } from '../support/connector'
import { projectFolder, repository } from '../support/project-folder'
import { waitFor } from '../support/wait-for'
import { followTutorial } from './support/tutorial'

// Under `npm run` the environment describes this repository, which must not steer an install elsewhere.
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_)|INIT_CWD)/.test(name))),
  PATH: `${dirname(process.execPath)}:${process.env.PATH.replace(/[^:]*node_modules\/\.bin:/g, '')}`,
  npm_config_local_prefix: undefined,
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
}

let source, connector, tarball, installs

async function succeed(project, program, ...args) {
  const { status, stdout, stderr } = await project.run(program, args, env)
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed:\n${stdout}${stderr}`)
  return stdout
}

/** What a fresh clone of the work tree would hold, committed to a repository of its own. */
beforeAll(async () => {
  connector = await startConnector()
  source = projectFolder()
  const listing = execFileSync('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: repository,
  })
  for (const file of String(listing).split('\0')) {
    if (file && existsSync(join(repository, file))) cpSync(join(repository, file), join(source.path, file))
  }
  await succeed(source, 'git', 'init', '--quiet')
  await succeed(source, 'git', 'add', '.')
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false']
  await succeed(source, 'git', ...author, 'commit', '--quiet', '--message=Snapshot')

  // For a git URL npm first installs every development tool, so that goes on while the tarball is tested.
  tarball = packed()
  installs = { tarball: install(tarball), 'git URL': install(`git+file://${source.path}`) }
  for (const pending of Object.values(installs)) pending.catch(() => {})
})
afterAll(() => connector.stop())

async function install(spec) {
  const project = projectFolder({ 'package.json': '{}' })
  await succeed(project, 'npm', 'install', await spec)
  return project
}

async function packed() {
  const { path } = projectFolder()
  // Packing builds, for which it borrows this repository's tools.
  symlinkSync(join(repository, 'node_modules'), join(source.path, 'node_modules'))
  const output = await succeed(source, 'npm', 'pack', '--pack-destination', path)
  return join(path, output.trim().split('\n').at(-1))
}

/** Runs `npx turnkeep dev`, and gives its reply to each text. */
async function converse(project, STORAGE_PROVIDER, ...texts) {
  const options = { cwd: project.path, env: { ...env, STORAGE_PROVIDER, PORT: '0' }, detached: true }
  const dev = spawn('npx', ['--no', 'turnkeep', 'dev'], options)
  const closed = once(dev, 'close')
  let output = ''
  for (const stream of [dev.stdout, dev.stderr]) stream.on('data', (chunk) => (output += chunk))
  try {
    await waitFor(() => /^Bot +\S+\n/m.test(output) || dev.exitCode !== null, 'turnkeep dev to start', 120_000)
    const url = /^Bot +(\S+)/m.exec(output)?.[1]
    if (!url) throw new Error(output)
    expect((await fetch(new URL('console', url))).status).toBe(200)
    const conversation = crypto.randomUUID()
    for (const [index, text] of texts.entries()) {
      const body = JSON.stringify(connector.activity(conversation, text))
      await fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body })
      await connector.waitForMessages(conversation, index + 1)
    }
    return connector.texts(conversation)
  } finally {
    // As Ctrl-C does, to the group that npx leads.
    if (dev.exitCode === null) process.kill(-dev.pid, 'SIGINT')
    await closed
  }
}

const typedUse = `
  import { defineAgent } from 'turnkeep'
  import { MemoryStorage, type StorageV2 } from 'turnkeep/storage'
  export const storage: StorageV2 = new MemoryStorage()
  // @ts-expect-error This is an error only if the types were found.
  defineAgent({ instructions: 1 })
  // @ts-expect-error Likewise.
  void storage.read(1)`

test('the tutorial works as it is written, from an empty folder', async () => {
  const home = projectFolder()
  const { folder, printed } = await followTutorial(home.path, await tarball, env)
  expect(printed).toContain('pass 3')

  // The page ends by having its reader make a mistake.
  const buy = relative(home.path, join(folder, 'src/buy.ts'))
  home.write(buy, home.read(buy).replace('needsApproval', "replay: 'safe', needsApproval"))
  const { status, stdout } = await home.run('npm', ['test', '--prefix', folder], env)
  expect(status).toBe(1)
  expect(stdout).toContain('The camera was ordered 2 times')
}, 600_000)

describe.each(['tarball', 'git URL'])('installed from a %s', (way) => {
  let project
  beforeAll(async () => {
    project = await installs[way]
  }, 600_000)

  test('it brings no emulator or test tool, and holds a conversation in memory', async () => {
    const tools = ['azurite', '@vercel/cosmosdb-server', 'esbuild', 'jest', 'typescript', 'playwright-core']
    expect(tools.filter((name) => existsSync(join(project.path, 'node_modules', name)))).toEqual([])
    expect(await converse(project, 'memory', 'hello', 'and again')).toEqual([expect.any(String), expect.any(String)])
  })

  test('it works from ES modules and CommonJS, with types', async () => {
    const imported = `import { defineAgent } from 'turnkeep'; import { MemoryStorage } from 'turnkeep/storage'`
    const required = `const { defineAgent } = require('turnkeep'), { MemoryStorage } = require('turnkeep/storage')`
    for (const [file, head] of Object.entries({ 'use.mjs': imported, 'use.cjs': required })) {
      project.write(file, `${head}; new MemoryStorage().read(['a']).then(() => console.log(typeof defineAgent))`)
      expect(await succeed(project, process.execPath, file)).toBe('function\n')
    }
    for (const file of ['use.mts', 'use.cts']) project.write(file, typedUse)
    const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext']
    await succeed(project, process.execPath, require.resolve('typescript/bin/tsc'), ...flags, 'use.mts', 'use.cts')
  })

  test('turnkeep/storage loads no bot or model code', async () => {
    const script = `require('turnkeep/storage'); console.log(Object.keys(require.cache).join('\\n'))`
    const loaded = (await succeed(project, process.execPath, '-e', script)).trim().split('\n')
    expect(loaded).toContainEqual(expect.stringContaining('dist/storage/index.js'))
    expect(
      loaded.filter((path) =>
        /dist\/(agent|engine|frontends|functions)\/|\/(ai|@ai-sdk|@microsoft|@azure)\//.test(path),
      ),
    ).toEqual([])
  })

  test('after init alone npm test passes, and it explains a handler whose step was taken out', async () => {
    const { turnkeep } = JSON.parse(project.read('package.json')).dependencies
    await succeed(project, 'npx', '--no', 'turnkeep', 'init')
    expect(JSON.parse(project.read('package.json')).dependencies.turnkeep).toBe(turnkeep)
    expect(await succeed(project, 'npm', 'test')).toContain('pass 3')

    const agent = project.read('src/agent.ts')
    project.write('src/agent.ts', agent.replace(/turn\.step\('save'.*/, 'save()'))
    const { status, stdout } = await project.run('npm', ['test'], env)
    project.write('src/agent.ts', agent)
    expect(status).toBe(1)
    expect(stdout).toContain('During the turn for "/note Buy milk", the process crashed')
    expect(stdout).toContain('What broke: The note was saved 2 times.')
    expect(stdout).toContain('every side effect of a handler is inside turn.step()')
    expect(stdout).toMatch(/To run only this case: checkCrashes\(scenario, { only: '\w+@\d+' }\)/)
  })

  test('the project that init writes runs on Blob, and builds', async () => {
    await succeed(project, 'npx', '--no', 'turnkeep', 'init')
    // Installing the tools is slow, and the tutorial's test does it, so these projects borrow them.
    mkdirSync(join(project.path, 'node_modules/@types'), { recursive: true })
    for (const tool of ['azurite', 'esbuild', '@types/node']) {
      const link = join(project.path, 'node_modules', tool)
      if (!existsSync(link)) symlinkSync(join(repository, 'node_modules', tool), link)
    }

    expect(await converse(project, 'blob', '/ping', 'hello')).toEqual(['pong', expect.any(String)])
    if (way === 'tarball') await succeed(project, process.execPath, require.resolve('typescript/bin/tsc'))
    await succeed(project, 'npm', 'run', 'build')
    const listed = await succeed(
      project,
      process.execPath,
      join(__dirname, 'support/list-functions.js'),
      'deploy/app/main.mjs',
    )
    expect(JSON.parse(listed)).toHaveProperty('turnWorker')
    expect(readdirSync(join(project.path, 'infra'))).toContain('main.bicep')
  })
})
