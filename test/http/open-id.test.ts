import { SignJWT, UnsecuredJWT } from 'jose'
import { readSettings } from '../../src/functions/settings'
import { scopeToRequest } from '../../src/http/access/identity'
import { openIdIssuer } from '../../src/http/access/open-id'
import { AUDIENCE, startIssuer, type Issuer } from '../support/issuer'
import { registeredApp } from '../support/registered-app'
import { waitFor } from '../support/wait-for'

const oid = 'a1b2c3d4-0000-4000-8000-00000000000a'
const ann = { oid, scp: 'access' }
const now = () => Math.floor(Date.now() / 1000)

let issuer: Issuer
let other: Issuer
beforeAll(async () => void ([issuer, other] = await Promise.all([startIssuer(), startIssuer()])))
afterAll(() => Promise.all([issuer.stop(), other.stop()]))

const authOf = (settings: object) => readSettings({ FUNCTIONS_CORETOOLS_ENVIRONMENT: 'true', ...settings }).auth
const verifier = (settings = {}) => openIdIssuer(authOf({ ...issuer.settings, ...settings }))

test('the user is the object id, or else the subject behind its issuer', async () => {
  const { verify } = verifier()
  expect(await verify(await issuer.token({ ...ann, oid: oid.toUpperCase(), sub: 's', name: 'Ann', tid: 't' }))).toEqual(
    {
      user: { id: oid, aadObjectId: oid, name: 'Ann', tenantId: 't' },
      role: 'user',
    },
  )
  expect(await verify(await issuer.token({ sub: oid, scope: 'openid access' }))).toEqual({
    user: { id: `${issuer.url}|${oid}` },
    role: 'user',
  })
})

test("takes the scope as clients ask for it, but not another API's scope of that name", async () => {
  const roleUnder = async (api: string) => {
    const { verify } = openIdIssuer(authOf({ ...issuer.settings, AUTH_SCOPE: `api://${api}/access` }))
    return (await verify(await issuer.token(ann))).role
  }
  expect([await roleUnder(AUDIENCE), await roleUnder('another')]).toEqual(['user', undefined])
})

test('takes settings as people type them, and another scope in place of ours', async () => {
  const { verify } = verifier({
    AUTH_ISSUER: ` ${issuer.url}/\r\n`,
    AUTH_AUDIENCE: AUDIENCE.toUpperCase(),
    AUTH_SCOPE: 'talk',
  })
  expect((await verify(await issuer.token({ oid, scp: 'talk' }))).role).toBe('user')
  expect((await verify(await issuer.token(ann))).role).toBeUndefined()
})

test.each([
  ['has expired', () => issuer.token({ ...ann, exp: now() - 60 })],
  ['never expires', () => issuer.token({ ...ann, exp: undefined })],
  ['is not valid yet', () => issuer.token({ ...ann, nbf: now() + 600 })],
  ['is for another audience', () => issuer.token({ ...ann, aud: 'another-app' })],
  ['names another issuer', () => issuer.token({ ...ann, iss: other.url })],
  ["has another issuer's signature", () => other.token({ ...ann, iss: issuer.url })],
  ['names nobody', () => issuer.token({ scp: 'access' })],
  ['is an ID token', () => issuer.token({ oid, roles: ['Turnkeep.Operator'], nonce: 'n' })],
  [
    'has no signature',
    async () => new UnsecuredJWT({ ...ann, iss: issuer.url, aud: AUDIENCE, exp: now() + 60 }).encode(),
  ],
  [
    'is signed with a shared secret',
    () =>
      new SignJWT({ ...ann, iss: issuer.url, aud: AUDIENCE, exp: now() + 60 })
        .setProtectedHeader({ alg: 'HS256' })
        .sign(new Uint8Array(32)),
  ],
  [
    'was changed after signing',
    async () => {
      const [signed, wanted] = await Promise.all([
        issuer.token(ann),
        issuer.token({ ...ann, roles: ['Turnkeep.Operator'] }),
      ])
      return wanted.replace(/[^.]+$/, signed.split('.')[2])
    },
  ],
])('refuses a token that %s', async (_case, token) => {
  await expect(verifier().verify(await token())).rejects.toMatchObject({ status: 401, code: 'invalid_token' })
})

test('learns a new signing key without a restart', async () => {
  const { verify } = verifier()
  await verify(await issuer.token(ann))
  const { kid } = await issuer.server.issuer.keys.generate('ES256')
  const token = await issuer.token(ann, kid)
  expect(await waitFor(() => verify(token).catch(() => undefined), 'the new key')).toMatchObject({ role: 'user' })
})

test('lets nobody in while the keys cannot be fetched, and recovers', async () => {
  const app = registeredApp({ onMessage() {} }, other.settings)
  const token = await other.token({ oid, roles: ['Turnkeep.Reader'] })
  await other.stop()
  const refused = await app.call('GET', '/threads', { token, key: true })
  await other.restart()
  expect(refused).toMatchObject({ status: 503, json: { code: 'signing_keys_unavailable' } })
  expect(await app.call('GET', '/threads', { token })).toMatchObject({ status: 200 })
})

test('lets nobody in when the issuer calls itself something else', async () => {
  other.server.issuer.url = issuer.url
  const refused = openIdIssuer(authOf(other.settings)).verify(await issuer.token(ann))
  await expect(refused).rejects.toMatchObject({
    code: 'signing_keys_unavailable',
    message: expect.stringContaining(issuer.url),
  })
  other.server.issuer.url = other.url
})

test('an issuer on plain HTTP must be on loopback', () => {
  expect(() => authOf({ AUTH_ISSUER: 'http://issuer.invalid', AUTH_AUDIENCE: 'a' })).toThrow(
    /AUTH_ISSUER must start with https/,
  )
})

test('the console learns how to sign in, and may reach the issuer', async () => {
  const app = registeredApp({ onMessage() {} }, { ...issuer.settings, AUTH_CLIENT_ID: 'console' })
  expect((await app.call('GET', '/console/config.json')).json).toEqual({
    functions: app.functions.filter(({ route }) => route).map(({ name }) => name),
    auth: { issuer: issuer.url, clientId: 'console', scope: `api://${AUDIENCE}/access` },
  })
  expect((await app.call('GET', '/console')).headers.get('content-security-policy')).toContain(
    `connect-src 'self' ${issuer.url};`,
  )
  const scopeFor = (audience) => scopeToRequest(authOf({ ...issuer.settings, AUTH_AUDIENCE: audience }))
  expect(['api://agent', 'agent'].map(scopeFor)).toEqual(['api://agent/access', 'access'])
})
