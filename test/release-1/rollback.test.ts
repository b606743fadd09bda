// Release 1 itself, compiled from the repository's history, meets a thread that today's build has written.
import { execFileSync } from 'node:child_process'
import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { startStorage } from '../support/host'
import { readStored } from './raw-storage'
import { agentPath } from './recording'
import { startStage, type Stage } from './stage'

const RELEASE = '4c54737'
const root = join(__dirname, '..', '..')

let folder: string
let stage: Stage
beforeAll(async () => {
  // Inside the repository, it finds today's dependencies.
  mkdirSync(join(root, '.cache'), { recursive: true })
  folder = mkdtempSync(join(root, '.cache', 'release-1-'))
  const archive = execFileSync('git', ['archive', RELEASE], { cwd: root, maxBuffer: 2 ** 26 })
  execFileSync('tar', ['-x'], { cwd: folder, input: archive })
  execFileSync(process.execPath, ['scripts/compile.mjs'], { cwd: folder })
  copyFileSync(agentPath('agent'), join(folder, 'agent.cjs'))
  stage = await startStage(await startStorage('blob'))
})
afterAll(async () => {
  await stage?.stop()
  rmSync(folder, { recursive: true, force: true })
})

test("release 1 refuses a thread of a later format, and leaves it whole for today's build", async () => {
  const chat = stage.activities()
  const today = await stage.startHost(agentPath('agent'))
  await stage.say(chat, '/count', 'count 1')
  await stage.say(chat, '/hoard', 'hoarded')
  const { id } = await stage.reaches(chat, 'idle')
  await today.stop()
  const blobs = async () => (await readStored(stage.storage)).blobContainers.flatMap(({ blobs }) => blobs)
  const before = await blobs()

  const release = await import(join(folder, 'test', 'support', 'host.ts'))
  const old = await stage.startHost(join(folder, 'agent.cjs'), {}, release.startHost)
  const message = chat.message('/count')
  // Only a 5xx makes the channel deliver it again.
  await expect(stage.post(message)).rejects.toThrow(/gave 5\d\d/)
  for (const method of ['GET', 'DELETE']) {
    expect((await stage.call(method, `threads/${id}`)).status).toBe(500)
  }
  stage.clock.set(Date.now() + 40 * 86_400_000)
  await release.runCommand(['cleanup', join(folder, 'agent.cjs')], { settings: stage.settings })
  stage.clock.set(Date.now())
  expect(await blobs()).toEqual(before)
  await old.stop()
  expect(old.logs()).toContain('unknown_format')

  await stage.startHost(agentPath('agent'))
  await stage.post(message)
  await stage.say(chat, '/inspect', '0,true,2,true')
  expect(stage.connector.texts(chat.id)).toEqual(['count 1', 'hoarded', 'count 2', '0,true,2,true'])
})
