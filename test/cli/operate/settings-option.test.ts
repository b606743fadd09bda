import { startHost, startStorage } from '../../support/host'
import { projectFolder } from '../../support/project-folder'

test("check and cleanup work on the storage of --settings, with its retention and not this folder's", async () => {
  const storage = await startStorage('blob')
  const file = (more) => JSON.stringify({ Values: { ...storage.settings, ...more } })
  const project = projectFolder({
    'src/agent.js': `module.exports = require('turnkeep').defineAgent({})`,
    'app.js': `require('turnkeep').registerFunctions({})`,
    'local.settings.json': '{"Values": {"STORAGE_PROVIDER": "memory", "JOURNAL_RETENTION_DAYS": 0}}',
    'addresses.json': file({}),
    'deployed.json': file({ JOURNAL_RETENTION_DAYS: 365 }),
  })
  const host = await startHost({ agent: `${project.path}/src/agent.js`, settings: storage.settings })
  try {
    expect((await host.post('/api/v1/responses', { input: 'hello' })).status).toBe(200)
    const results = await Promise.all(
      [
        ['check', '--settings', 'deployed.json'],
        ['check', 'app.js', '--settings', 'addresses.json'],
        ['cleanup', '--settings', 'deployed.json'],
        ['cleanup', '--settings', 'addresses.json'],
        ['check', '--settings', 'typo.json'],
      ].map((args) => project.turnkeep(args)),
    )
    expect(results).toMatchObject([
      { status: 0, stdout: expect.stringContaining('Checked 1 thread in blob') },
      { status: 0, stdout: expect.stringContaining('Checked 1 thread in blob') },
      { status: 0, stdout: expect.stringMatching(/kept for 365 days.* 0 {2}turns/s) },
      { status: 1, stderr: expect.stringContaining('lacks JOURNAL_RETENTION_DAYS') },
      { status: 1, stderr: expect.stringContaining('There is no file typo.json') },
    ])
  } finally {
    await Promise.all([host.kill(), storage.stop()])
  }
})
