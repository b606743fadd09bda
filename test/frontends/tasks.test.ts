// /api/tasks, and the handle that registerFunctions gives.
import { z } from 'zod'
import { scriptedModel } from '../../src/testing'
import { startIssuer } from '../support/issuer'
import { registeredApp } from '../support/registered-app'
import { teamsChat } from '../support/teams-activities'
import { startTeamsConnector } from '../support/teams-connector'
import { waitFor } from '../support/wait-for'

let issuer, tokens
beforeAll(async () => {
  issuer = await startIssuer()
  tokens = {
    ann: await issuer.token({ oid: 'ann', scp: 'access' }),
    reader: await issuer.token({ oid: 'bob', scp: 'access', roles: ['Turnkeep.Reader'] }),
    hr: await issuer.token({ oid: 'hr', sub: 'hr', roles: ['Turnkeep.User'] }),
    courier: await issuer.token({ oid: 'courier', sub: 'courier', roles: ['Turnkeep.User'] }),
    operator: await issuer.token({ oid: 'olga', scp: 'access', roles: ['Turnkeep.Operator'] }),
  }
})
afterAll(() => issuer.stop())

function served(settings = {}) {
  const model = scriptedModel(({ text }) => `Heard ${text}`)
  const beforeTurn = ({ text }) => {
    if (text === 'fail') throw new Error('SECRET_hook')
  }
  let handle
  const app = registeredApp(({ registerFunctions, workflow }) => {
    const ship = workflow({
      inputSchema: z.object({ event: z.string() }),
      run: async ({ event }, flow) => (await flow.waitFor(event)).value,
    })
    handle = registerFunctions({ model, beforeTurn, workflows: { ship } })
  }, settings)
  // A task outlives its request, and then logs to the console.
  for (const level of ['info', 'warn', 'error'] as const) jest.spyOn(console, level).mockReturnValue()
  const as = (name?: string) => {
    const who = { token: tokens[name], key: !name }
    const get = (path = '') => app.call('GET', `/tasks${path}`, who)
    return {
      get,
      ids: async (query = '') => (await get(query)).json.tasks.map(({ id }) => id),
      post: (path, body?) => app.call('POST', `/tasks/${path}`, { ...who, body }),
      start: (body, key = 'k') => app.call('POST', '/tasks', { ...who, body, headers: { 'idempotency-key': key } }),
      until: (id, status) =>
        waitFor(async () => [(await get(`/${id}`)).json].find((task) => task.status === status), status),
    }
  }
  return { app, as, ...handle }
}

const ship = { workflow: 'ship', input: { event: 'at the café' } }
const arrived = 'events/at%20the%20caf%C3%A9'
const refusal = async (answer) => `${(await answer).status} ${(await answer).json.code}`

test('a key holder starts a workflow once, lists it, signals it and reads its result', async () => {
  const program = served().as()
  const { status, json } = await program.start(ship)
  expect([status, json.workflow]).toEqual([202, 'ship'])
  expect((await program.start({ ...ship, workflow: ' ship ', prompt: '' })).json.id).toBe(json.id)
  expect((await program.until(json.id, 'waiting')).waitingFor).toEqual([{ kind: 'event', name: 'at the café' }])
  expect(await program.ids('?status=Waiting&workflow=ship')).toEqual([json.id])
  expect(await program.ids('?status=completed')).toEqual([])
  expect((await program.post(`${json.id.toUpperCase()}/${arrived}`, { value: { box: 1 } })).status).toBe(200)
  expect((await program.post(`${json.id}/${arrived}`)).status).toBe(200)
  expect((await program.until(json.id, 'completed')).result).toEqual({ box: 1 })
})

test('an integer that a double cannot hold reaches a task exactly, in its input and in an event', async () => {
  const program = served().as()
  const { json } = await program.start(Buffer.from('{"workflow":"ship","input":{"event":1830000000000000123}}'))
  await program.post(`${json.id}/events/1830000000000000123`, Buffer.from('{"value":{"id":1830000000000000124}}'))
  expect((await program.until(json.id, 'completed')).result).toEqual({ id: '1830000000000000124' })
})

test('a list goes on from its cursor, and a cancelled task ends', async () => {
  const program = served().as()
  const ids = []
  for (const key of 'abc') ids.push((await program.start(ship, key)).json.id)
  const { tasks, cursor } = (await program.get('?limit=2')).json
  const rest = await program.ids(`?cursor=${encodeURIComponent(cursor)}`)
  expect([...tasks.map(({ id }) => id), ...rest].sort()).toEqual(ids.toSorted())
  expect((await program.post(`${ids[0]}/cancel`)).status).toBe(200)
  await program.until(ids[0], 'cancelled')
})

test('a wrong request is refused by its cause, and begins nothing', async () => {
  const { app, as } = served()
  const program = as()
  const { id } = (await program.start(ship)).json
  expect((await app.call('POST', '/tasks', { key: true, body: ship })).json.detail).toMatch(/Idempotency-Key.*needed/)
  expect(await refusal(program.start(ship, ' '))).toBe('400 invalid_request')
  for (const body of [{}, { ...ship, prompt: 'Go' }, { prompt: 'Go', input: {} }, { ...ship, owner: 'ann' }]) {
    expect(await refusal(program.start(body, 'new'))).toBe('400 invalid_request')
  }
  expect(await refusal(program.start({ workflow: 'toString' }, 'new'))).toBe('404 workflow_not_found')
  expect(await refusal(program.start({ ...ship, input: {} }, 'new'))).toBe('400 invalid_input')
  expect(await refusal(program.start({ ...ship, input: { event: 'other' } }))).toBe('409 idempotency_key_reused')
  expect(await refusal(program.get('?status=asleep'))).toBe('400 invalid_request')
  expect(await refusal(program.get('?cursor=nonsense'))).toBe('400 invalid_cursor')
  expect(await refusal(program.post(`${id}/cancel?dryRun=true`))).toBe('400 invalid_request')
  for (const other of ['0'.repeat(32), 'x'.repeat(300)]) {
    expect(await refusal(program.post(`${other}/${arrived}`))).toBe('404 task_not_found')
  }
  expect(await program.ids()).toEqual([id])
})

test("a person starts only a prompt, and nobody but an operator reaches another's", async () => {
  const { as } = served(issuer.settings)
  const ann = as('ann')
  expect(await refusal(ann.start(ship))).toBe('403 forbidden')
  const { id } = (await ann.start({ prompt: '[Turnkeep] Pay' })).json
  expect((await ann.until(id, 'completed')).result).toBe('Heard (Turnkeep) Pay')
  expect(await refusal(ann.post(`${id}/${arrived}`))).toBe('403 forbidden')
  expect(await refusal(as('hr').post(`${id}/${arrived}`))).toBe('404 task_not_found')
  for (const other of [as('reader'), as('hr')]) {
    expect(await refusal(other.get(`/${id}`))).toBe('404 task_not_found')
    expect(await refusal(other.post(`${id}/cancel`))).toBe('404 task_not_found')
    const own = (await other.start({ prompt: 'Mine, under the same key' })).json
    expect(await other.ids()).toEqual([own.id])
  }
  expect(await as('operator').ids()).toHaveLength(3)
  expect((await as('operator').get(`/${id}`)).json.owner).toBe('ann')
})

test("an app signals another's workflow, and does not get its result", async () => {
  const { as, tasks } = served(issuer.settings)
  const { id } = (await as('hr').start(ship)).json
  await as('courier').post(`${id}/${arrived}`, { value: 'SECRET_result' })
  expect((await as('hr').until(id, 'completed')).result).toBe('SECRET_result')
  const again = await as('courier').post(`${id}/${arrived}`)
  expect([again.json.status, again.json.result, again.json.owner]).toEqual(['completed', undefined, undefined])

  const nobodys = await tasks.start('ship', ship.input, { key: 'k', user: { id: 'ann' } })
  for (const name of ['ann', 'hr']) expect(await refusal(as(name).get(`/${nobodys.id}`))).toBe('404 task_not_found')
})

test("an end user gets a failure's code, and a reference that finds the thread", async () => {
  const { app, as } = served(issuer.settings)
  const { id } = (await as('ann').start({ prompt: 'fail' })).json
  const { error } = await as('ann').until(id, 'failed')
  const [, reference] = /^The task failed \(task_failed\)\. Reference: (\S+)$/.exec(error)
  expect((await as('ann').get()).json.tasks).toMatchObject([{ error }])
  expect((await as('operator').get(`/${id}`)).json.error).not.toBe(error)
  const found = await app.call('GET', `/threads?reference=${reference}`, { token: tokens.operator })
  expect(found.json.threads).toMatchObject([{ id }])
})

test('only an agent with workflows has the function, and its routes in the OpenAPI document', async () => {
  const paths = async (app) => Object.keys((await app.call('GET', '/openapi.json')).json.paths)
  expect(await paths(served().app)).toContain('/tasks/{taskId}/events/{name}')
  const plain = registeredApp({ onMessage() {}, workflows: {} })
  expect(plain.functions.map(({ name }) => name)).not.toContain('tasks')
  expect(await paths(plain)).not.toContain('/tasks')
})

test("the handle's tasks are those of the routes", async () => {
  const { as, tasks } = served()
  const [first, second] = await Promise.all([...'ab'].map((key) => tasks.start('ship', { event: 'go' }, { key })))
  await Promise.all([tasks.signal(first.id, 'go', 7), tasks.cancel(second.id)])
  await Promise.all([as().until(first.id, 'completed'), as().until(second.id, 'cancelled')])
  expect((await tasks.get(first.id)).result).toBe(7)
})

test("the handle's send delivers once for a key, and says who cannot be reached", async () => {
  const connector = await startTeamsConnector()
  try {
    const { app, send } = served()
    const chat = teamsChat(connector.serviceUrl)
    await app.call('POST', '/messages', { body: chat.message('hello') })
    const news = { userId: chat.user.aadObjectId, text: 'News' }
    const sent = await send(news, { key: 'k' })
    expect(sent).toEqual({ sent: true, threadId: expect.any(String) })
    expect(await send(news, { key: 'k' })).toEqual(sent)
    await send({ threadId: sent.threadId, text: 'Last' })
    const texts = () => connector.shown(chat.id).map(({ text }) => text)
    await waitFor(() => texts().includes('Last'))
    expect(texts()).toEqual(['Heard hello', 'News', 'Last'])
    expect(await send({ userId: 'nobody', text: 'News' })).toEqual({ sent: false, reason: 'user_not_found' })
    await expect(send({ ...news, text: 'Other' }, { key: 'k' })).rejects.toMatchObject({
      code: 'idempotency_key_reused',
    })
    await expect(send({ text: 'To whom?' })).rejects.toMatchObject({ code: 'invalid_request' })
  } finally {
    await connector.stop()
  }
})
