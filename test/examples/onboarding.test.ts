import { cpSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { startOffice } from '../../examples/onboarding/stand-ins/office'
import { runCommand, startHost, startStorage, waitFor } from '../support/host'
import { projectFolder, repository } from '../support/project-folder'

const example = join(repository, 'examples/onboarding')

/** A copy of the example, changed as its README's diff says. */
function secondVersion() {
  const project = projectFolder()
  cpSync(example, project.path, { recursive: true })
  symlinkSync(join(repository, 'node_modules'), join(project.path, 'node_modules'))
  const [, diff] = /^```diff\n(.*?)^```/ms.exec(readFileSync(join(example, 'README.md'), 'utf8'))
  const without = (sign) => diff.replace(new RegExp(`^\\${sign}.*\n`, 'gm'), '').replace(/^./gm, '')
  project.write('onboard.ts', project.read('onboard.ts').replace(without('+'), without('-')))
  return join(project.path, 'local.ts')
}

test('a task outlives a host that is killed in a step, and a new version that comes during a wait', async () => {
  const [storage, office] = await Promise.all([startStorage('blob'), startOffice()])
  const settings = { ...storage.settings, DIRECTORY_URL: office.url, SUPPLIER_URL: office.url, TURN_LEASE_SECONDS: '4' }
  let host
  const deploy = async (agent = join(example, 'local.ts')) => {
    await host?.kill()
    host = await startHost({ agent, settings })
  }
  const get = async (path) => (await host.get(`/api/${path}`)).json()
  const post = async (path, body?) => {
    const response = await host.post(`/api/${path}`, body)
    expect([path, response.ok]).toEqual([path, true])
    return response.json().catch(() => undefined)
  }
  const until = (id, fits) => waitFor(async () => [await get(`tasks/${id}`)].find(fits))
  const waits = (name) => (task) => task.waitingFor.some((wait) => wait.name === name)

  try {
    await deploy()
    const kim = { employeeId: 'E-7', name: 'Kim', startsOn: '2020-01-01', manager: 'mia', deputy: 'dev' }
    const { id } = await post('hr', kim)
    expect((await post('hr', { ...kim, employeeId: ' e-7 ' })).id).toBe(id)
    const form = await waitFor(async () => (await get('requests?user=mia')).requests[0])

    // The supplier takes the order, and never answers.
    const ordered = new Promise((resolve) => (office.beforeAnswer = () => new Promise(() => resolve(true))))
    await Promise.all([ordered, post(`requests/${form.id}?user=mia`, { value: { laptop: '15' } })])
    await deploy()
    office.beforeAnswer = () => {}
    await until(id, ({ status }) => status === 'needsAttention')
    const { executions } = await get(`threads/${id}/executions`)
    const order = executions.find(({ status }) => status === 'unknown')
    await post(`threads/${id}/executions/${order.id}/resolve`, { result: { id: 'O-2' } })
    await until(id, (task) => task.status === 'waiting' && waits('delivered')(task))

    await host.stop()
    await deploy(secondVersion())
    await post('agency', { ...kim, employeeId: 'C-1', name: 'Lee' })
    await post(`tasks/${id}/events/delivered`, { value: 'C02' })
    expect(await until(id, ({ endedAt }) => endedAt)).toMatchObject({
      ...{ status: 'completed', version: 1 },
      result: { account: 'A-1', order: 'O-2', delivery: 'C02' },
    })

    const lee = await waitFor(async () => (await get('tasks?status=waiting')).tasks[0])
    expect(lee).toMatchObject({ version: 2, waitingFor: [{ name: 'signed' }] })
    await post(`tasks/${lee.id}/events/signed`)
    await until(lee.id, waits('equipment'))
    await post(`tasks/${lee.id}/cancel`)
    await until(lee.id, ({ status }) => status === 'cancelled')
    expect(office.changes).toEqual([
      'created A-1 for Kim',
      'ordered O-2, a 15-inch laptop',
      'created A-3 for Lee',
      'deleted A-3',
    ])
  } finally {
    await host?.kill()
    office.close()
    await storage.stop()
  }
}, 300_000)

test("the example's own tests pass", async () => {
  const { code, stdout } = await runCommand(['test', example])
  expect(stdout).toMatch(/pass [1-9]\d*\n.*fail 0\n/)
  expect(code).toBe(0)
}, 300_000)
