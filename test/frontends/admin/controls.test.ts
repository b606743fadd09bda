import { startConnector } from '../../support/connector'
import { startHost, startStorage, waitFor } from '../../support/host'
import { startModelServer } from '../../support/model-server'

let storage, connector, model, one, other
beforeAll(async () => {
  ;[storage, connector, model] = await Promise.all([startStorage('blob'), startConnector(), startModelServer()])
  const settings = { ...storage.settings, ...model.settings }
  ;[one, other] = await Promise.all([startHost({ settings }), startHost({ settings })])
})
afterAll(() => Promise.all([one, other, storage, connector, model].map((part) => part.stop())))

const put = (body) => fetch(`${one.url}/api/controls`, { method: 'PUT', body: JSON.stringify(body) })
const usage = async (query) => (await (await one.get(`/api/usage?${query}`)).json()).usage

test('a pause that is set on one host holds a message on another, whose usage is reported until its sender is erased', async () => {
  expect(await (await put({ paused: true })).json()).toEqual({ paused: true, disabledTools: [] })
  expect((await other.post('/api/messages', connector.activity('chat', 'hello'))).status).toBe(200)
  expect(await connector.waitForMessages('chat')).toMatchObject([{ text: expect.stringContaining('paused') }])
  expect(model.requests).toEqual([])

  await put({ paused: false })
  await connector.waitForMessages('chat', 2)
  await waitFor(async () => (await usage('by=User')).length > 0)
  expect(await usage('by=user')).toMatchObject([{ key: 'user-1', turns: 1, inputTokens: expect.any(Number) }])
  expect((await (await one.post('/api/users/export', { userId: 'user-1' })).json()).usage).toMatchObject([{ turns: 1 }])
  await one.post('/api/users/erase', { userId: 'user-1' })
  expect(await usage('by=user')).toMatchObject([{ key: '', turns: 1 }])
})

test('names are taken as typed, one that no tool has is pointed out, and a field that is left out stays', async () => {
  const answer = await put({ disabledTools: [' Create_Ticket ', '', 'crate_ticket'] })
  expect((await answer.json()).unknownTools).toEqual(['crate_ticket'])
  await put({ paused: false })
  const disabledTools = ['Create_Ticket', 'crate_ticket']
  expect(await (await other.get('/api/controls')).json()).toEqual({ paused: false, disabledTools })
  expect(one.events('audit').at(-1)).toMatchObject({ action: 'controls.set', disabledTools })
})

test.each([
  ['a misspelt control', () => put({ pause: true })],
  ['a day that does not exist', () => one.get('/api/usage?from=2030-02-30')],
  ['days in the wrong order', () => one.get('/api/usage?from=2030-02-02&to=2030-02-01')],
])('%s is refused', async (_name, send) => expect((await send()).status).toBe(400))
