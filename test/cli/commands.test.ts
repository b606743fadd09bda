import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { isListening } from '../../src/cli/project/ports'
import { buildActivity } from '../support/connector'
import { runCommand, spawnCommand, startHost, waitFor, type Host, type HostOptions } from '../support/host'

const root = mkdtempSync(join(tmpdir(), 'turnkeep-commands-'))
const hosts: Host[] = []

function project(files: Record<string, string | Buffer> = {}) {
  const folder = mkdtempSync(join(root, 'project-'))
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
  return folder
}

async function start(options: HostOptions = {}) {
  const host = await startHost(options)
  hosts.push(host)
  return host
}

async function ask(host: Host, text: string) {
  const activity = buildActivity({
    text,
    deliveryMode: 'expectReplies',
    serviceUrl: host.url,
    conversation: { id: 'one' },
  })
  return (await (await host.post('/api/messages', activity)).json()).activities[0].text
}

const emulatorPorts = (cwd: string) =>
  [...readFileSync(join(cwd, '.turnkeep', 'dev.json'), 'utf8').matchAll(/127\.0\.0\.1:(\d+)/g)].map(([, port]) =>
    Number(port),
  )
const anyListening = async (ports: number[]) => (await Promise.all(ports.map(isListening))).includes(true)

afterAll(async () => {
  await Promise.all(hosts.map((host) => host.stop()))
  rmSync(root, { recursive: true })
})

describe('turnkeep dev', () => {
  test('shares its storage with commands run beside it, stops all it started on Ctrl-C, and keeps data', async () => {
    const cwd = project()
    const first = await start({ command: 'dev', cwd })
    const { stdout } = await runCommand(['chat'], { cwd, input: 'open a ticket: the printer is on fire\r\n/count\r\n' })
    expect(stdout).toMatch(/create_ticket is done.*you> \/count\nbot> \D*1\b/s)
    const beside = await start({ cwd, settings: { STORAGE_PROVIDER: '' } })
    expect((await runCommand(['chat', '--url', beside.url], { input: '/count' })).stdout).toMatch(/bot> \D*2\b/)
    await beside.stop()
    const ports = emulatorPorts(cwd)

    expect(await first.stop()).toMatchObject({ code: 0, stderr: '' })
    expect([ports.length, await anyListening(ports), existsSync(join(cwd, '.turnkeep', 'dev.json'))]).toEqual([
      2,
      false,
      false,
    ])

    await start({ command: 'dev', cwd })
    const later = await runCommand(['chat'], { cwd, input: '/count\nshow my tickets\n' })
    expect(later.stdout).toMatch(/bot> \D*3\b.*the printer is on fire/s)
  })

  test('starts a Cosmos emulator when asked, and leaves none behind even when killed', async () => {
    const cwd = project({ 'local.settings.json': '{"Values": {"STORAGE_PROVIDER": "Cosmos"}}' })
    const dev = await start({ command: 'dev', cwd })
    expect(await ask(dev, '/count')).toMatch(/\b1\b/)
    const ports = emulatorPorts(cwd)
    expect(ports).toHaveLength(3)

    await dev.kill()

    await waitFor(async () => !(await anyListening(ports)))
  })
})

describe('with a host running', () => {
  let host: Host
  beforeAll(async () => (host = await start()))

  test('a busy port is one clear line', async () => {
    const { port } = new URL(host.url)
    const { code, stderr } = await runCommand(['dev'], { settings: { PORT: port } })
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(new RegExp(`^turnkeep: Port ${port} is in use.*PORT.*\\n$`)),
    ])
  })

  test.each([
    ['Approve', 1],
    ['deny', 0],
  ])('turnkeep chat shows an approval card, and "%s" decides it', async (decision, runs) => {
    const chat = spawnCommand(['chat', '--url', host.url, '--conversation', decision])
    chat.type('give me access to payroll')
    await waitFor(() => /\|.*payroll.*Type "approve" or "deny"/s.test(chat.logs()))
    chat.type(decision)
    await waitFor(() => chat.logs().includes('Update:'))
    await chat.stop()

    const { threads } = await (await host.get(`/api/threads?conversationId=${decision}`)).json()
    const { executions } = await (await host.get(`/api/threads/${threads[0].id}/executions`)).json()
    expect(executions).toMatchObject([{ toolName: 'grant_access', status: runs ? 'completed' : 'denied' }])
  })

  test('the scripted model says what it is, and each thing it suggests calls a tool', async () => {
    const introduction = await ask(host, 'hello')
    expect(introduction).toContain('not a real model')
    const suggestions = introduction.match(/(?<=^- ).*/gm)
    expect(suggestions.length).toBeGreaterThanOrEqual(5)
    for (const [n, text] of suggestions.entries()) {
      const activity = buildActivity({
        text,
        deliveryMode: 'expectReplies',
        serviceUrl: host.url,
        conversation: { id: `try-${n}` },
      })
      const { activities } = await (await host.post('/api/messages', activity)).json()
      expect(activities).toContainEqual(
        expect.objectContaining({ text: expect.stringMatching(/^\w+ is (done|waiting)/) }),
      )
    }
  })

  test('turnkeep chat prints no terminal control codes', async () => {
    const input = 'create_ticket {"title":"a\\u001b[2Jb\\rc"}'
    const { stdout } = await runCommand(['chat', '--url', host.url], { input })
    expect(stdout).toContain('ab\uFFFDc')
  })
})

describe('an agent module outside any project', () => {
  const definition = `defineAgent({ tools: { add: tool({ inputSchema: z.object({ n: z.number() }), execute: ({ n }) => n + Number(process.env.OWN_SETTING) }) } })`
  const imports = `import { defineAgent, tool } from 'turnkeep'\nimport { z } from 'zod'\n`
  const requires = `const { defineAgent, tool } = require('turnkeep')\nconst { z } = require('zod')\n`

  test.each([
    ['src/agent.ts', undefined, `${imports}const agent: object = ${definition}\nexport default agent`],
    ['bot.mjs', 'bot.mjs', `${imports}await null\nexport default ${definition}`],
    ['bot.js', './bot', `${requires}module.exports = ${definition}`],
  ])('loads from %s, and sees local.settings.json', async (file, agent, source) => {
    const cwd = project({ [file]: source, 'local.settings.json': '{"Values": {"OWN_SETTING": 40}}' })
    const host = await start({ cwd, agent })
    expect(await ask(host, 'hi')).toContain('- add {"n":1}')
    expect(await ask(host, 'add {"n":2}')).toBe('add is done: 42')
    await host.stop()
  })
})

test.each([
  [
    'a wrong setting',
    ['dev'],
    { 'local.settings.json': '{"Values":{"STORAGE_PROVIDER":"sql"}}' },
    /STORAGE_PROVIDER must be/,
  ],
  ['a broken settings file', ['host'], { 'local.settings.json': '{\n"Values" {}}' }, /local\.settings\.json.*line 2/],
  ['a missing agent', ['dev', 'gone.ts'], {}, /no agent module at .*gone\.ts/],
  [
    'an agent that throws',
    ['host', 'a.js'],
    { 'a.js': 'throw new Error("no key")' },
    /a\.js could not be loaded: no key/,
  ],
  ['a module that is no agent', ['host', 'a.js'], { 'a.js': 'exports.other = 1' }, /must export an agent/],
  ['no host to chat with', ['chat'], {}, /Nothing answers at/],
])('%s is one clear line', async (_, args, files, line) => {
  const { code, stdout, stderr } = await runCommand(args, { cwd: project(files), settings: { PORT: '0' } })
  expect({ code, stdout, lines: stderr.trimEnd().split('\n') }).toEqual({
    code: 1,
    stdout: '',
    lines: [expect.stringMatching(line)],
  })
})
