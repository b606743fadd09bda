import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { projectFolder, repository } from '../../support/project-folder'

test('writes a project in a new folder, which depends on this copy of Turnkeep and not on its name', async () => {
  const parent = projectFolder()
  expect(await parent.turnkeep(['init', 'My Agent'])).toMatchObject({ status: 0, stderr: '' })

  const manifest = JSON.parse(parent.read('My Agent/package.json'))
  expect(manifest).toMatchObject({ name: 'my-agent', scripts: { build: 'turnkeep build src/agent.ts' } })
  expect(resolve(parent.path, 'My Agent', /^file:(.*)/.exec(manifest.dependencies.turnkeep)[1])).toBe(repository)
  expect(parent.read('My Agent/azure.yaml')).toMatch(/^name: 'my-agent'\n/)
  expect(parent.read('My Agent/.gitignore')).toContain('local.settings.json\n')
  const infra = (root) => readdirSync(join(root, 'infra'), { recursive: true }).sort()
  expect(infra(join(parent.path, 'My Agent'))).toEqual(infra(repository))
})

test('keeps whatever a project has, says what it could not add, and changes nothing the second time', async () => {
  const own = { name: 'mine', scripts: { build: 'tsc' }, dependencies: { turnkeep: 'file:x.tgz', esbuild: '0.27.0' } }
  const project = projectFolder({
    'package.json': `\uFEFF${JSON.stringify(own, null, 2).replaceAll('\n', '\r\n')}`,
    '.gitignore': 'node_modules/\r\nsecrets',
    'host.json': '{}',
    'lib/my bot.js': '// mine',
  })
  const { status, stderr } = await project.turnkeep(['init', 'lib/my bot.js'])

  expect(status).toBe(0)
  expect(stderr).toContain('Your "build" script was kept. Make it run: turnkeep build "lib/my bot.js"')
  const files = () => ['package.json', '.gitignore', 'host.json', 'lib/my bot.js'].map(project.read)
  const [manifest, gitignore, ...kept] = files()
  expect(kept).toEqual(['{}', '// mine'])
  expect(JSON.parse(manifest)).toMatchObject(own)
  expect(JSON.parse(manifest).devDependencies).not.toHaveProperty('esbuild')
  expect(gitignore).toBe('node_modules/\r\nsecrets\n/deploy/\n.turnkeep/\n.azure/\nlocal.settings.json\nreplay.html\n')
  expect(existsSync(join(project.path, 'src'))).toBe(false)

  await project.turnkeep(['init', 'lib/my bot.js'])
  expect(files()).toEqual([manifest, gitignore, ...kept])
})

test.each([
  ['a starter agent', { 'package.json': '{"scripts":{"test":"echo \\"Error: no test specified\\" && exit 1"}}' }, 3],
  [
    'a CommonJS agent',
    { 'src/agent.js': `module.exports = require('turnkeep').defineAgent({ instructions: 'Hi.' })` },
    1,
  ],
])('writes a first test for %s, which passes', async (_agent, files, passes) => {
  const project = projectFolder(files)
  // As `npm install <path>` leaves it.
  mkdirSync(join(project.path, 'node_modules'))
  symlinkSync(repository, join(project.path, 'node_modules/turnkeep'))
  await project.turnkeep(['init'])
  expect(JSON.parse(project.read('package.json')).scripts.test).toBe('turnkeep test')
  expect(await project.turnkeep(['test'])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining(`pass ${passes}`),
  })

  project.write('test/broken.test.ts', 'const = 1')
  expect(await project.turnkeep(['test', 'test'])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('Unexpected'),
  })
})

test('adds no test for another runner to trip over', async () => {
  const project = projectFolder({ 'package.json': '{"scripts":{"test":"jest"}}' })
  await project.turnkeep(['init'])
  expect(JSON.parse(project.read('package.json')).scripts.test).toBe('jest')
  expect(readdirSync(join(project.path, 'src'))).toEqual(['agent.ts'])
})

test.each([
  ['{"name": ', [], /package\.json is not valid JSON/],
  ['[]', [], /package\.json must hold a JSON object/],
  ['{}', ['agnet.ts'], /There is no agnet\.ts/],
])('writes nothing when package.json is %s and the arguments are %j', async (manifest, args, message) => {
  const project = projectFolder({ 'package.json': manifest })
  expect(await project.turnkeep(['init', ...args])).toMatchObject({ status: 1, stderr: expect.stringMatching(message) })
  expect(readdirSync(project.path)).toEqual(['package.json'])
  expect(project.read('package.json')).toBe(manifest)
})
