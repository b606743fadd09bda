// Requests and forms as people meet them: on cards in Teams, and through /api/requests.
import { z } from 'zod'
import { scriptedModel } from '../../src/testing'
import { startIssuer } from '../support/issuer'
import { registeredApp } from '../support/registered-app'
import { person, teamsChat } from '../support/teams-activities'
import { startTeamsConnector } from '../support/teams-connector'
import { waitFor } from '../support/wait-for'

let connector, issuer, app
const bought = []

beforeAll(async () => {
  // The worker runs outside any invocation, so it logs to the console.
  jest.spyOn(console, 'info').mockImplementation()
  ;[connector, issuer] = await Promise.all([startTeamsConnector(), startIssuer()])
  const model = scriptedModel(({ text, messages }) =>
    messages.at(-1).role === 'user' && text.startsWith('{')
      ? { tool: text.includes('euros') ? 'buy' : 'equip', input: JSON.parse(text) }
      : 'Fine.',
  )
  const buy = {
    inputSchema: z.object({ of: z.array(z.string()), euros: z.number().max(10_000), reason: z.string().optional() }),
    ...{ approvers: ({ of }) => of, approvalEditable: ['euros', 'reason'], replay: 'safe' },
    execute: (input) => bought.push(input),
  }
  app = registeredApp(({ registerFunctions, workflow }) => {
    const equip = workflow({
      inputSchema: z.object({ of: z.array(z.string()), tell: z.string().optional() }),
      async run({ of, tell }, flow) {
        const form = await flow.ask('kit', {
          of,
          text: 'Which?',
          schema: z.object({ approved: z.boolean(), size: z.int() }),
        })
        const card = {
          type: 'AdaptiveCard',
          version: '1.4',
          body: [{ type: 'TextBlock', text: `Size ${form.value.size}` }],
        }
        return flow.send('tell', { userId: tell ?? of[0], card })
      },
    })
    registerFunctions({ model, tools: { buy, equip }, workflows: { equip } })
  }, issuer.settings)
})
afterAll(() => Promise.all([connector.stop(), issuer.stop()]))

const post = async (activity) => (await app.call('POST', '/messages', { body: activity })).json
const cardsIn = ({ id }) => connector.shown(id).flatMap(({ attachments }) => attachments?.[0].content ?? [])
const cardIn = (chat) => waitFor(() => cardsIn(chat).findLast(({ actions }) => actions))
const closedIn = async (chat) => JSON.stringify(await waitFor(() => cardsIn(chat).find(({ actions }) => !actions)))
const textIn = ({ id }, words) => waitFor(() => connector.shown(id).find(({ text }) => text?.includes(words)))

/** Sends every input's value, as a client does. */
async function press(chat, card, title, typed = {}) {
  const { verb, data } = card.actions.find((action) => action.title === title)
  const shown = card.body.flatMap(({ id, value }) => (id && value !== undefined ? [[id, String(value)]] : []))
  const action = { verb, data: { ...data, ...Object.fromEntries(shown), ...typed } }
  return (await post(chat.invoke('adaptiveCard/action', { action }))).value
}

function stranger(name: string) {
  const chat = teamsChat(connector.serviceUrl, 'personal', person(name))
  connector.install(chat)
  return chat
}

async function ask(...of: string[]) {
  const asker = teamsChat(connector.serviceUrl)
  await post(asker.message(JSON.stringify({ of, euros: 9000 })))
  return asker
}

const boughtBy = (id) => bought.filter(({ of }) => of.includes(id))
const tokenOf = (oid, more = {}) => issuer.token({ oid, scp: 'access', ...more })
const listFor = async (token) => (await app.call('GET', '/requests', { token })).json.requests
const firstFor = (token) => waitFor(async () => (await listFor(token))[0])

test('a wrong value comes back on the card by its field, and a right one is bought', async () => {
  const bea = stranger('Bea')
  const asker = await ask(bea.user.id)
  const refused = await press(bea, await cardIn(bea), 'Approve', { euros: '20000' })
  const at = refused.body.findIndex(({ id }) => id === 'euros')
  expect(refused.body.slice(at, at + 2)).toMatchObject([
    { value: 20_000 },
    { inlines: [{ text: expect.stringMatching(/Too big/) }] },
  ])
  expect(JSON.stringify(await press(bea, refused, 'Approve', { euros: '900,50' }))).toContain('Approved by Bea.')
  await textIn(asker, 'from `9000` to `900.5`')
  expect(boughtBy(bea.user.id)).toEqual([{ of: [bea.user.id], euros: 900.5 }])
  expect(await closedIn(asker)).toContain('Changed by Bea')
})

test("a denial's reason is kept apart from an editable field of that name", async () => {
  const bea = stranger('Bea')
  const asker = await ask(bea.user.id)
  await press(bea, await cardIn(bea), 'Deny', { reason: 'edited', denialReason: 'Too dear' })
  await textIn(asker, 'said: `Too dear`')
})

test('only the asker can withdraw, and a late approval is told so', async () => {
  const bea = stranger('Bea')
  const asker = await ask(bea.user.id)
  const [own, theirs] = [await cardIn(asker), await cardIn(bea)]
  expect(own.actions.map(({ title }) => title)).toEqual(['Withdraw'])
  expect(await press(bea, own, 'Withdraw')).toBe('This request is not yours to withdraw.')
  await press(asker, own, 'Withdraw')
  expect(await closedIn(bea)).toContain('This request was withdrawn.')
  expect(JSON.stringify(await press(bea, theirs, 'Approve'))).toContain('This request was withdrawn.')
  expect(boughtBy(bea.user.id)).toEqual([])
})

test('a proactive card reaches someone who has never written, once', async () => {
  await post(teamsChat(connector.serviceUrl).message('hello'))
  const cy = stranger('Cy')
  const card = { type: 'AdaptiveCard', version: '1.4', body: [{ type: 'TextBlock', text: 'Welcome' }] }
  const send = (userId) =>
    app.call('POST', '/proactive', { key: true, headers: { 'idempotency-key': 'k' }, body: { userId, card } })
  expect((await send(cy.user.aadObjectId)).json.duplicate).toBe(false)
  expect((await send(cy.user.aadObjectId)).json.duplicate).toBe(true)
  await waitFor(() => cardsIn(cy)[0])
  expect(cardsIn(cy)).toEqual([card])
  expect((await send(person('Not installed').aadObjectId)).json.code).toBe('user_not_found')
})

test('on the web too, only the asker can withdraw', async () => {
  const { aadObjectId: oid } = person('Eve')
  const asker = await ask(oid)
  const roles = ['Turnkeep.Operator']
  const [eve, own, ...operators] = await Promise.all([
    tokenOf(oid),
    tokenOf(asker.user.aadObjectId),
    tokenOf(person('Op').aadObjectId, { roles }),
    issuer.token({ oid: 'an app', idtyp: 'app', roles }),
  ])
  const { id } = await firstFor(eve)
  const withdraw = (token, more = {}) =>
    app.call('POST', `/requests/${id}`, { token, body: { withdrawn: true, ...more } })
  for (const token of [eve, ...operators]) expect((await withdraw(token)).status).toBe(403)
  expect((await withdraw(own, { approved: true })).status).toBe(400)
  expect((await withdraw(own)).json).toEqual({ changed: true, status: 'withdrawn' })
  expect((await withdraw(own)).json).toEqual({ changed: false, status: 'withdrawn' })
})

test('someone without Teams answers on the web, and an operator cannot for them', async () => {
  const { aadObjectId: oid } = person('Dee')
  const [dee, operator] = await Promise.all([
    tokenOf(oid),
    tokenOf(person('Op').aadObjectId, { roles: ['Turnkeep.Operator'] }),
  ])
  await ask(oid.toUpperCase())
  const request = await firstFor(dee)
  expect(request).toMatchObject({
    kind: 'approval',
    name: 'buy',
    fields: [{ name: 'euros', value: 9000 }, { required: false }],
  })
  const answer = (token, body, query = '') => app.call('POST', `/requests/${request.id}${query}`, { token, body })

  expect(await listFor(operator)).toEqual([])
  for (const query of ['', `?user=${oid}`]) {
    for (const approved of [true, false]) expect((await answer(operator, { approved }, query)).status).toBe(403)
  }
  expect((await answer(dee, { value: {} })).status).toBe(400)
  expect((await answer(dee, { approved: true, input: { euros: 'a lot' } })).json).toMatchObject({
    ...{ status: 400, fields: { euros: expect.stringContaining('number') } },
  })
  expect((await answer(dee, { approved: true, input: { euros: 5 } })).json).toEqual({
    changed: true,
    status: 'approved',
  })
  expect((await answer(dee, { approved: false })).json).toEqual({ changed: false, status: 'approved' })
  expect(await waitFor(() => boughtBy(oid.toUpperCase())[0])).toMatchObject({ euros: 5 })
  expect(await listFor(dee)).toEqual([])
})

test('a request that names someone by their id in Teams is theirs on the web too', async () => {
  const eve = stranger('Eve')
  await ask(eve.user.id)
  await cardIn(eve)
  const token = await tokenOf(eve.user.aadObjectId, { name: 'Eve' })
  await app.call('POST', `/requests/${(await firstFor(token)).id}`, { token, body: { approved: false, reason: 'No' } })
  expect(await closedIn(eve)).toContain('Denied by Eve.')
})

test('a form reaches people who never wrote, refuses a value by its field, and closes every copy', async () => {
  const [fay, gus, asker] = [stranger('Fay'), stranger('Gus'), teamsChat(connector.serviceUrl)]
  await post(asker.message(JSON.stringify({ of: [fay.user.aadObjectId, gus.user.id] })))
  const [card, other] = [await cardIn(fay), await cardIn(gus)]
  expect(await press(asker, card, 'Submit', { size: '15' })).toBe('This request is not yours to answer.')
  const refused = await press(fay, card, 'Submit', { size: '1,5' })
  expect(JSON.stringify(refused)).toContain('Size: Write a whole number.')
  await press(fay, refused, 'Submit', { size: '15' })
  expect(await closedIn(gus)).toContain('Answered by Fay.')
  expect(JSON.stringify(await press(gus, other, 'Submit', { size: '13' }))).toContain('Already answered by Fay.')
  await waitFor(() => JSON.stringify(cardsIn(fay)).includes('Size 15'))
})

test("a workflow's message reaches someone who never wrote", async () => {
  const [hal, ida, asker] = [stranger('Hal'), stranger('Ida'), teamsChat(connector.serviceUrl)]
  await post(asker.message(JSON.stringify({ of: [hal.user.aadObjectId], tell: ida.user.aadObjectId })))
  await press(hal, await cardIn(hal), 'Submit', { size: '13' })
  expect(JSON.stringify(await waitFor(() => cardsIn(ida)[0]))).toContain('Size 13')
})
