import { join } from 'node:path'
import { startBreakingServer } from '../support/breaking-server'
import { startConnector } from '../support/connector'
import { runCommand, startHost, startStorage, waitFor } from '../support/host'
import { startMcpServer } from '../support/mcp-server'
import { startModelServer } from '../support/model-server'

const agent = join(__dirname, 'fixtures', 'payments-agent.cjs')
let storage, model, connector, bank, mcp, host, settings

beforeAll(async () => {
  const refuse = { run: () => ({ isError: true, content: [{ type: 'text', text: 'No such contact' }] }) }
  ;[storage, model, connector, bank, mcp] = await Promise.all([
    ...[startStorage('blob'), startModelServer(), startConnector(), startBreakingServer()],
    startMcpServer({ refuse }),
  ])
  settings = { ...storage.settings, ...model.settings, BANK_URL: bank.url, MCP_URL: mcp.url }
  host = await startHost({ agent, settings })
})
afterAll(async () => {
  await host.kill()
  await Promise.all([storage, model, connector, bank, mcp].map((server) => server.stop()))
})
beforeEach(() => void (bank.acted.length = 0))

const get = async (path) => (await host.get(path)).json()
const threadOf = async (chat) => (await get(`/api/threads?conversationId=${encodeURIComponent(chat)}`)).threads[0].id
const statuses = async (chat) =>
  (await get(`/api/threads/${await threadOf(chat)}/executions`)).executions.map(({ status }) => status)
const post = (chat, user, fields) =>
  host.post(
    '/api/messages',
    connector.activity(chat, undefined, { channelId: 'msteams', from: { id: user }, ...fields }),
  )
const heard = (chat, words) =>
  waitFor(() => connector.texts(chat).find((text) => words.test(text ?? '')), String(words))
async function say(chat, text, fields = {}) {
  const before = connector.messages(chat).length
  await post(chat, chat, { text, ...fields })
  return (await connector.waitForMessages(chat, before + 1))[before].text
}
const cardIn = (chat) => waitFor(() => connector.messages(chat).findLast((m) => m.attachments)?.attachments[0].content)
async function approve(card, chat, user = chat, fields = {}) {
  const click = { type: 'invoke', name: 'adaptiveCard/action', value: { action: card.actions[0] }, ...fields }
  return (await (await post(chat, user, click)).json()).value
}

test('a call whose server acts and then closes the socket is unknown, and asking again does not repeat it', async () => {
  expect(await say('a', 'pay {}')).toContain('may or may not')
  await say('a', 'pay {}')
  expect({ statuses: await statuses('a'), acted: bank.acted }).toEqual({
    statuses: ['unknown', 'awaitingApproval'],
    acted: ['close'],
  })
})

test('a misspelt approval option stops its tool and no other, and another unknown option is warned of once', async () => {
  expect(await say('b', 'careless {}')).toContain('"needsApproval"')
  expect(bank.acted).toEqual([])
  expect(host.events('agent.invalid')).toMatchObject([{ problem: expect.stringContaining('"needsApproval"') }])
  expect(host.events('agent.unknownOption')).toMatchObject([{ problem: expect.stringContaining('"retries"') }])
})

test("an MCP tool's isError is a failure, and the model gets its text", async () => {
  expect(await say('c', 'crm_refuse {}')).toBe('Result: No such contact')
  expect(await statuses('c')).toEqual(['failed'])
})

test('two members of a channel approve there, and the asker and outsiders cannot', async () => {
  const inChannel = (id) => ({ conversation: { id, conversationType: 'channel' } })
  await say('19:finance', 'hello', inChannel('19:finance'))
  await say('d', `wire {"thread":"${await threadOf('19:finance')}"}`)
  const card = await cardIn('19:finance')
  expect(JSON.stringify(card.body)).toMatch(/Wire the money.*thread.*Needs 2 approvals/)
  const click = (id) => approve(card, '', id, { ...inChannel('19:finance;messageid=1'), from: { id, name: id } })
  expect([await click('d'), await approve(card, 'outsider')]).toEqual(
    Array(2).fill('This request is not yours to decide.'),
  )
  expect(await click('bo')).toMatch(/^Your approval is recorded: 1 of 2/)
  expect(await click('bo')).toMatch(/^You have already approved: 1 of 2/)
  expect(JSON.stringify(await click('cy'))).toContain('Approved by bo and cy.')
  await heard('d', /is now completed: "bo,cy"/)
  expect(bank.acted).toEqual(['answer'])
})

test('check lists the approvals that a new build cannot honour, and that build runs neither as it stands', async () => {
  await Promise.all([say('old', 'hello'), say('new', 'hello'), say('e', 'refund {"dollars":80}')])
  await say('f', 'grant {}')
  const [refund, grant] = await Promise.all([cardIn('e'), cardIn('old')])
  const next = { ...settings, BUILD: '2' }
  const [same, changed] = await Promise.all(
    [settings, next].map((settings) => runCommand(['check', agent], { settings })),
  )
  expect([same.code, changed.code]).toEqual([0, 1])
  expect(changed.stdout).toMatch(new RegExp(`Thread ${await threadOf('e')}, call .* of refund: .*"dollars"`))
  expect(changed.stdout).toMatch(/of grant: Who must approve it has changed[^]*could not honour 2 open calls/)

  await host.stop()
  host = await startHost({ agent, settings: next })
  await Promise.all([approve(refund, 'e'), approve(grant, 'old')])
  await heard('e', /^refund did not run\..*"dollars"/)
  const again = await cardIn('new')
  expect(bank.acted).toEqual([])
  await approve(again, 'new')
  await heard('f', /is now completed: "new"/)
  expect(bank.acted).toEqual(['answer'])
})
