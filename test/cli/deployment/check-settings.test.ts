import { projectFolder } from '../../support/project-folder'

const agent = `{ requiredSettings: ['PAYMENTS_URL'], agents: { mail: { description: 'Mails.', requiredSettings: ['MAIL_URL'] } } }`
const both = { PAYMENTS_URL: 'https://pay.example', MAIL_URL: 'https://mail.example' }
const files = {
  'src/agent.js': `module.exports = ${agent}; module.exports.instructions = ''`,
  'infra/app-settings.json': JSON.stringify({ PAYMENTS_URL: both.PAYMENTS_URL, SHOP: 'north' }),
  'infra/environments.json': `\uFEFF${JSON.stringify({ Production: both, staging: { MAIL_URL: ' ' } })}`,
  'local.settings.json': JSON.stringify({ Values: both }),
}
const check = (env, args = [], more = {}) =>
  projectFolder({ ...files, ...more }).turnkeep(['check-settings', ...args], env)
const refusal = (pattern) => ({ status: 1, stderr: expect.stringMatching(pattern) })

test("an environment with its own values passes, and hears of the agent's settings that it shares", async () => {
  expect(await check({ AZURE_ENV_NAME: 'production' })).toEqual({
    status: 0,
    stdout: '"production" has its own PAYMENTS_URL, MAIL_URL.\n',
    stderr: expect.stringContaining('Every environment gets SHOP '),
  })
})

test.each(['staging', 'unlisted'])(
  '%s is stopped, whatever the shared file, the shell and this folder hold',
  async (name) => {
    expect(await check({ AZURE_ENV_NAME: name, ...both })).toMatchObject(
      refusal(new RegExp(`needs PAYMENTS_URL.*"${name}".*does not count.*\n.*needs MAIL_URL`)),
    )
  },
)

test('code is not deployed before its settings are provisioned', async () => {
  const deploy = (settings) =>
    check({ AZURE_ENV_NAME: 'production', DEPLOYED_SETTINGS: JSON.stringify(settings) }, ['--provisioned'])
  expect(await deploy(both)).toMatchObject({ status: 0 })
  expect(await deploy({ ...both, MAIL_URL: 'old' })).toMatchObject(refusal(/MAIL_URL.*"azd provision"/))
})

test.each([
  [{ 'src/agent.js': `require('turnkeep').registerFunctions(${agent})` }, /needs PAYMENTS_URL/],
  [{ 'src/agent.js': 'new URL(process.env.ORDERS_URL)' }, /could not be loaded.*\n.*under "staging"/],
  [{ 'infra/environments.json': JSON.stringify(both) }, /must look like \{"staging"/],
])('it stops a deployment with %j', async (more, message) => {
  expect(await check({}, ['--environment', 'staging'], more)).toMatchObject(refusal(message))
})

test('a local host does not start without a required setting', async () => {
  const project = projectFolder({ 'src/agent.js': files['src/agent.js'] })
  expect(await project.turnkeep(['host'], { STORAGE_PROVIDER: 'memory', PORT: '0', MAIL_URL: 'x' })).toMatchObject(
    refusal(/turnkeep: PAYMENTS_URL is not set/),
  )
})
