import { spawnSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { repository } from '../../support/project-folder'

const folder = mkdtempSync(join(tmpdir(), 'az-'))
const AZ_DIRECTORY = join(folder, 'directory.json')
const standIn = `"${process.execPath}" "${join(__dirname, 'fixtures/az.cjs')}"`
writeFileSync(join(folder, 'az'), `#!/bin/sh\nexec ${standIn} "$@"\n`, { mode: 0o755 })
writeFileSync(join(folder, 'az.cmd'), `@${standIn} %*\r\n`)
afterAll(() => rmSync(folder, { recursive: true }))

const signIn = (tenant?, lag?) =>
  writeFileSync(AZ_DIRECTORY, JSON.stringify({ tenant, lag, applications: [], servicePrincipals: [] }))
const directory = () => JSON.parse(readFileSync(AZ_DIRECTORY, 'utf8'))
const entra = (...args) =>
  spawnSync(process.execPath, [join(repository, 'dist/cli/main.js'), 'entra', ...args], {
    env: { ...process.env, PATH: folder, AZ_DIRECTORY },
    encoding: 'utf8',
  })

test('it creates the registration and its roles, and a second run changes nothing', () => {
  signIn('tenant')
  const name = `Åse's "help" & desk`
  const first = entra('--name', name, '--url', ' https://app.example/ ')
  const made = directory()
  const [{ appId }] = made.applications
  expect(made.applications).toMatchObject([
    {
      displayName: name,
      identifierUris: [`api://${appId}`],
      spa: { redirectUris: ['https://app.example/api/console'] },
      appRoles: ['User', 'Reader', 'Operator'].map((role) => ({ value: `Turnkeep.${role}` })),
      api: { requestedAccessTokenVersion: 2, oauth2PermissionScopes: [{ value: 'access' }] },
    },
  ])
  expect(made.servicePrincipals).toMatchObject([{ appId }])
  expect(first.stdout).toContain(`/tenant/v2.0\nazd env set AUTH_AUDIENCE ${appId}`)
  expect(entra('--name', name, '--url', 'https://app.example')).toMatchObject({ status: 0, stdout: first.stdout })
  expect(directory()).toEqual(made)
})

test('it names what is missing', () => {
  signIn()
  expect(entra()).toMatchObject({ status: 1, stderr: expect.stringContaining('--url') })
  expect(entra('--url', 'https://a.example')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("'az login'"),
  })
})

test('it waits until Graph knows the new application, and blames rights only when Graph does', () => {
  signIn('tenant', [
    { method: 'PATCH', message: 'Not Found({"error":{"code":"Request_ResourceNotFound"}})' },
    {
      method: 'POST',
      message: "The appId 'x' of the service principal does not reference a valid application object.",
    },
    {
      method: 'POST',
      message:
        'Authorization_RequestDenied: the backing application of the service principal being created must in the local tenant',
    },
  ])
  expect(entra('--url', 'https://a.example')).toMatchObject({ status: 0, stderr: expect.not.stringContaining('right') })
  expect(directory()).toMatchObject({ lag: [], applications: [{ appRoles: [{}, {}, {}] }], servicePrincipals: [{}] })

  signIn('tenant', [{ method: 'PATCH', message: 'Authorization_RequestDenied: Insufficient privileges' }])
  expect(entra('--url', 'https://a.example')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('the right to'),
  })
})
