import { createHash } from 'node:crypto'
import type { Page } from 'playwright-core'
import { AUDIENCE, startIssuer, type Issuer } from '../support/issuer'
import { waitFor } from '../support/wait-for'
import { button, see } from './support/browser'
import { refreshUntil, say, startConsoleStack, useConsoleStack, type ConsoleStack } from './support/console-stack'

let stack: ConsoleStack
let issuer: Issuer
let claims: object
const grants = []
useConsoleStack(async () => {
  issuer = await startIssuer()
  issuer.server.service.on('beforeTokenSigning', ({ payload }) =>
    Object.assign(payload, { aud: AUDIENCE, scope: 'access' }, claims),
  )
  issuer.server.service.on('beforeResponse', (_response, request) => grants.push(request.body))
  return (stack = await startConsoleStack('memory', issuer.settings))
})
afterAll(() => issuer?.stop())

async function signIn(name: string, role?: string, place = '') {
  claims = { oid: name.toLowerCase(), name, roles: role ? [`Turnkeep.${role}`] : [] }
  const page = await stack.open(place)
  const [asked] = await Promise.all([page.waitForRequest(/\/authorize\?/), button(page, 'Sign in').click()])
  await button(page, 'Sign out').waitFor()
  return { page, query: new URL(asked.url()).searchParams }
}
const go = (page: Page, name: string) =>
  page.getByRole('navigation', { name: 'Main' }).getByRole('link', { name }).click()

test('an operator signs in with PKCE, returns to the page they asked for, and acts under their own name', async () => {
  const { page, query } = await signIn('Olga', 'Operator', 'threads?q=nobody')
  await see(page, 'No thread matches')
  expect(page.url()).toBe(`${stack.host.url}/api/console#/threads?q=nobody`)
  expect(query.get('code_challenge_method')).toBe('S256')
  expect(createHash('sha256').update(grants.at(-1).code_verifier).digest('base64url')).toBe(query.get('code_challenge'))
  expect(query.get('scope')).toContain(`api://${AUDIENCE}/access`)

  await go(page, 'Chat')
  stack.letEnd('signed')
  await say(page, 'grant {"what":"signed"}')
  await button(page, 'Approve').click()
  await see(page, 'approved by Olga')
  expect((await page.context().storageState()).origins).toEqual([])

  await button(page, 'Sign out').click()
  await button(page, 'Sign in').waitFor()
  expect(await page.evaluate('JSON.stringify(sessionStorage)')).not.toMatch(/signed|token/)
})

test('a reader sees everything and is offered no action, but may chat', async () => {
  await stack.tell('asks', 'grant {"what":"payroll"}')
  await stack.tell('asks', 'order {"what":"laptop"}')
  await stack.connector.waitForMessages('asks', 2)
  const { page } = await signIn('Rita', 'Reader', 'attention')
  const actions = page.locator('main button:not(.tool-head)')
  await see(page, 'Waiting approval')
  expect(await actions.count()).toBe(0)
  await page.getByRole('link', { name: 'User One' }).first().click()
  await see(page, 'Turn 2')
  expect(await actions.count()).toBe(0)
  await page.getByRole('link', { name: 'Executions' }).click()
  await see(page.locator('.records'), 'order')
  expect(await actions.count()).toBe(0)
  await go(page, 'Controls')
  await see(page, 'The agent is running')
  expect(await actions.count()).toBe(0)

  expect(await page.getByRole('link', { name: 'People' }).count()).toBe(0)
  await go(page, 'Usage')
  await see(page, /Top users|No usage/)

  await go(page, 'Chat')
  stack.letEnd('own')
  await say(page, 'grant {"what":"own"}')
  await button(page, 'Approve').click()
  await waitFor(() => stack.runsOf('own'))
})

test('a reader is offered no decision in a chat that is not theirs', async () => {
  // Their own request, but made in a channel, where alone they can answer it.
  await stack.tell('theirs', 'grant {"what":"elsewhere"}', { from: { id: 'rita', name: 'Rita' } })
  await stack.connector.waitForMessages('theirs')
  const { page } = await signIn('Rita', 'Reader', 'threads?q=theirs')
  const thread = await page.locator('tbody a').getAttribute('href')
  await page.goto(`${stack.host.url}/api/console${thread.replace('threads', 'chat')}`)
  await see(page, 'you can only read it')
  await see(page.getByRole('group', { name: 'Tool call grant' }), '"what": "elsewhere"')
  expect(await page.locator('.transcript button:not(.tool-head)').count()).toBe(0)
})

test('someone with no role can only answer their own requests, and a forged answer signs nobody in', async () => {
  const { page } = await signIn('Una')
  await see(page, 'The console needs a role')
  await stack.tell('una', 'grant {"what":"hers"}', { from: { id: 'una', name: 'Una' } })
  stack.letEnd('hers')
  await page.getByRole('link', { name: 'answer the requests' }).click()
  // The choice of a person is for the local host without sign-in, and the address cannot make it.
  await page.goto(`${page.url()}?as=rita`)
  await refreshUntil(page, () => page.getByText('"what": "hers"').count())
  expect(await page.getByRole('navigation').getByRole('link').allInnerTexts()).toEqual(['Requests'])
  expect([await page.getByRole('article').count(), await button(page, 'Act as').count()]).toEqual([1, 0])
  await button(page, 'Approve').click()
  await waitFor(() => stack.runsOf('hers'))
  const forged = await stack.browser.open(`${stack.host.url}/api/console?code=x&state=y`)
  await forged.getByRole('alert').waitFor()
  expect(await forged.getByRole('navigation').count()).toBe(0)
})

test('a token is renewed before it expires, and one that cannot be leads back to signing in', async () => {
  const { page } = await signIn('Olga', 'Operator', 'threads?q=nobody')
  await see(page, 'No thread matches')
  await page.clock.install()
  await page.clock.fastForward(3_590_000)
  await waitFor(() => grants.at(-1).grant_type === 'refresh_token')
  await go(page, 'Controls')
  await see(page, 'The agent is running')

  await page.route('**/token', (route) => route.abort())
  await page.clock.fastForward(4_000_000)
  await go(page, 'Threads')
  await see(page, 'Your sign-in has expired.')
  await button(page, 'Sign in again').waitFor()
})
