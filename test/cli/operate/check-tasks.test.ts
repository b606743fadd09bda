import { setTimeout as sleep } from 'node:timers/promises'
import { startHost, startStorage } from '../../support/host'
import { projectFolder } from '../../support/project-folder'

const build = (step: string) => `
  const { defineAgent, workflow } = require('turnkeep')
  const { z } = require(${JSON.stringify(require.resolve('zod'))})
  const onboard = workflow({
    inputSchema: z.object({ waits: z.boolean() }),
    async run({ waits }, flow) {
      await flow.step('${step}', () => console.log('The step ran.'))
      if (waits) await flow.waitFor('delivered')
    },
  })
  module.exports = defineAgent({ workflows: { onboard } })`

test('check names the open task that a build would stop and exits with 1, and passes a build that fits', async () => {
  const { settings, stop } = await startStorage('blob')
  const project = projectFolder({ 'same.js': build('account'), 'renamed.js': build('mailbox') })
  const host = await startHost({ agent: `${project.path}/same.js`, settings })
  try {
    const begin = async (waits: boolean, status: string) => {
      const body = { workflow: 'onboard', input: { waits } }
      const response = await host.post('/api/tasks', body, { 'idempotency-key': status })
      expect(response.status).toBe(202)
      const { id } = await response.json()
      while ((await (await host.get(`/api/tasks/${encodeURIComponent(id)}`)).json()).status !== status) await sleep(100)
      return id
    }
    const [id] = await Promise.all([begin(true, 'waiting'), begin(false, 'completed')])
    const [same, renamed] = await Promise.all(
      ['same.js', 'renamed.js'].map((agent) => project.turnkeep(['check', agent], settings)),
    )
    const checked = 'Checked 2 threads in blob storage. This agent can restore them all.\n'
    expect(same).toMatchObject({ status: 0, stdout: checked })
    expect(renamed).toMatchObject({
      status: 1,
      stdout:
        `Task ${id} of onboard: The task has recorded step "account", which this build's workflow does not reach. ` +
        `It asks for step "mailbox" instead.\n${checked}It would stop 1 task.\n`,
    })
  } finally {
    await Promise.all([host.kill(), stop()])
  }
})
