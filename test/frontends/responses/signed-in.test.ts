import OpenAI from 'openai'
import { startStack, use, type ApiHost, type Stack } from '../../support/api-stack'
import { waitFor } from '../../support/host'
import { startIssuer, type Issuer } from '../../support/issuer'

let issuer: Issuer
let stack: Stack
let host: ApiHost
let operator

beforeAll(async () => {
  ;[issuer, stack] = await Promise.all([startIssuer(), startStack('memory')])
  host = await stack.startHost(issuer.settings)
  operator = await signIn('Olga', ['Turnkeep.Operator'])
})
afterAll(() => Promise.all([issuer.stop(), stack.stop()]))

async function signIn(name: string, roles: string[] = []) {
  const id = crypto.randomUUID()
  const token = await issuer.token({ oid: id, name, scp: 'access', roles })
  const { responses } = new OpenAI({ baseURL: `${host.url}/api/v1`, apiKey: token, maxRetries: 0 })
  return {
    id,
    token,
    responses,
    ask: (input, previous?, key?) =>
      responses.create({ input, previous_response_id: previous?.id }, { headers: { 'Idempotency-Key': key } }),
    async call(method, path, body?) {
      const headers = { authorization: `Bearer ${token}` }
      const answer = await fetch(`${host.url}/api/${path}`, { method, headers, body: JSON.stringify(body) })
      return { status: answer.status, body: answer.status === 204 ? undefined : await answer.json() }
    },
  }
}

const requestIn = (response) => response.output.find(({ type }) => type === 'mcp_approval_request').id
const approval = (response) => [
  { type: 'mcp_approval_response', approval_request_id: requestIn(response), approve: true },
]
const audited = (action, threadId) =>
  waitFor(() => host.events('audit').find((line) => line.action === action && line.threadId === threadId), action)

test("nobody can read, continue, branch or approve another's conversation, whatever their role", async () => {
  const ann = await signIn('Ann')
  const first = await ann.ask('Hello')
  const asking = await ann.ask(use('guarded', { label: 'hers' }), first)
  for (const other of [await signIn('Bob'), operator]) {
    for (const query of [{}, { stream: true }]) {
      await expect(other.responses.retrieve(first.id, query)).rejects.toMatchObject({
        status: 404,
        code: 'response_not_found',
      })
    }
    for (const [input, previous] of [
      ['Go on', asking],
      ['Branch', first],
      [approval(asking), asking],
    ]) {
      await expect(other.ask(input, previous)).rejects.toMatchObject({
        status: 404,
        code: 'previous_response_not_found',
      })
    }
  }
  const execution = `threads/${asking.thread_id}/executions/${requestIn(asking)}`
  expect((await operator.call('POST', `${execution}/decide`, { approved: true })).status).toBe(403)
  expect(stack.count('hers')).toBe(0)

  expect((await ann.responses.retrieve(first.id)).output_text).toBe('Echo: Hello')
  await ann.ask(approval(asking), asking)
  expect(stack.count('hers')).toBe(1)
  const user = { id: ann.id, aadObjectId: ann.id, name: 'Ann' }
  expect((await operator.call('GET', execution)).body).toMatchObject({
    requestedBy: user,
    approval: { decidedBy: user },
  })
  expect(await audited('approval', asking.thread_id)).toMatchObject({ actor: ann.id })
})

test("an idempotency key is each user's own", async () => {
  const [ann, bob, cid] = await Promise.all(['Ann', 'Bob', 'Cid'].map((name) => signIn(name)))
  const hers = await ann.ask('Same', undefined, 'key-1')
  expect((await bob.ask('Same', undefined, 'key-1')).thread_id).not.toBe(hers.thread_id)
  expect((await cid.ask('Other', undefined, 'key-1')).output_text).toBe('Echo: Other')
  expect((await ann.ask('Same', undefined, 'key-1')).id).toBe(hers.id)
  await expect(ann.ask('Other', undefined, 'key-1')).rejects.toMatchObject({ code: 'idempotency_key_reused' })
})

test("export and erasure take in a person's responses, their branches and their chat with the bot", async () => {
  const [ann, bob] = await Promise.all([signIn('Ann'), signIn('Bob')])
  const [first, his] = await Promise.all([ann.ask('One'), bob.ask('One')])
  await ann.ask('Two', first)
  const branch = await ann.ask('Three', first)
  const chat = await host.say('her-chat', 'Hi', { from: { id: '29:ann', aadObjectId: ann.id } })

  const { body } = await operator.call('POST', 'users/export', { userId: '29:ann' })
  expect(body.threads.map(({ thread }) => thread.id).sort()).toEqual([first.thread_id, branch.thread_id, chat].sort())
  expect((await operator.call('POST', 'users/erase', { userId: ann.id })).body.erased.threads).toBe(3)
  await expect(ann.responses.retrieve(branch.id)).rejects.toMatchObject({ status: 404 })
  expect((await bob.responses.retrieve(his.id)).id).toBe(his.id)
})

test('a message for a person goes to their chat with the bot, however many responses they have', async () => {
  const ann = await signIn('Ann')
  await ann.ask('/count')
  const tell = () => host.call('POST', 'proactive', { userId: ann.id, text: 'News' })
  expect(await tell()).toMatchObject({ status: 404, body: { code: 'user_not_found' } })
  const threadId = await host.say('news-chat', 'Hi', { from: { id: '29:news', aadObjectId: ann.id } })
  await Promise.all(Array.from({ length: 30 }, () => ann.ask('/count')))
  expect(await tell()).toMatchObject({ status: 202, body: { threadId } })
})

test('each repair, and each audit line, names who acted', async () => {
  const ann = await signIn('Ann')
  const [asking, ordered, shipped] = await Promise.all(
    ['guarded', 'order', 'order'].map((tool) => ann.ask(use(tool, { label: 'audited' }))),
  )
  const olga = { id: operator.id, name: 'Olga' }
  const executionOf = ({ thread_id, output }) => `threads/${thread_id}/executions/${output.find(({ name }) => name).id}`
  const denied = await operator.call('POST', `${executionOf(asking)}/decide`, { approved: false })
  expect(denied.body.execution.approval.decidedBy).toMatchObject(olga)
  await operator.call('POST', `${executionOf(ordered)}/resolve`, { result: 'found' })
  expect((await operator.call('GET', executionOf(ordered))).body).toMatchObject({
    resolvedBy: 'operator',
    operator: olga,
  })
  const { operationId } = (await operator.call('GET', executionOf(shipped))).body
  await host.call('POST', `operations/${operationId}`, { result: 'shipped' })
  await operator.call('DELETE', `threads/${asking.thread_id}`)

  expect(await audited('approval', asking.thread_id)).toMatchObject({ actor: operator.id })
  expect(await audited('resolution', ordered.thread_id)).toMatchObject({ actor: operator.id })
  expect(await audited('operation', shipped.thread_id)).toMatchObject({ actor: 'key:operations' })
  expect(await audited('thread.erase', asking.thread_id)).toMatchObject({ actor: operator.id })
  expect(host.events('audit').filter(({ actor }) => !actor)).toEqual([])
})

test('an operator may approve what they themselves were asked', async () => {
  const asking = await operator.ask(use('guarded', { label: 'own' }))
  const path = `threads/${asking.thread_id}/executions/${requestIn(asking)}/decide`
  expect((await operator.call('POST', path, { approved: true })).body.changed).toBe(true)
  await stack.started('own')
})

test("nobody can cancel, list or refer to another's response, or approve its call by its id", async () => {
  const [ann, bob] = await Promise.all([signIn('Ann'), signIn('Bob')])
  const acted = await ann.ask(use('act', { label: 'referred' }))
  const asking = await ann.ask(use('guarded', { label: 'by id' }))
  await expect(bob.responses.cancel(asking.id)).rejects.toMatchObject({ status: 404 })
  await expect(bob.responses.inputItems.list(asking.id)).rejects.toMatchObject({ status: 404 })
  for (const { id } of acted.output) {
    const input = [{ id }, { role: 'user', content: 'Repeat that' }]
    await expect(bob.ask(input)).rejects.toMatchObject({ status: 404, code: 'item_not_found' })
    expect((await ann.ask(input)).status).toBe('completed')
  }
  await expect(bob.ask(approval(asking))).rejects.toMatchObject({ status: 400 })
  expect(stack.count('by id')).toBe(0)
  await ann.ask(approval(asking))
  expect(stack.count('by id')).toBe(1)
})

test("a response that is not stored is in no list of its owner's threads, and is erased with them", async () => {
  const ann = await signIn('Ann')
  const { id } = await ann.responses.create({ input: 'Off the record', store: false })
  expect((await operator.call('GET', `threads?userId=${ann.id}`)).body.threads).toEqual([])
  expect((await operator.call('POST', 'users/erase', { userId: ann.id })).body.erased.threads).toBe(1)
  await expect(ann.responses.retrieve(id)).rejects.toMatchObject({ status: 404 })
})

test("a chat's id is each user's own", async () => {
  const [ann, bob] = await Promise.all([signIn('Ann'), signIn('Bob')])
  const send = async ({ token }, message) => {
    const response = await host.post('/api/chat', { id: 'same', message }, { authorization: `Bearer ${token}` })
    await response.text()
    return response.status
  }
  const said = (text) => ({ id: 'first', role: 'user', parts: [{ type: 'text', text }] })
  const messagesOf = async (person) => (await person.call('GET', 'chat/same')).body.messages
  await send(ann, said(use('guarded', { label: 'in her chat' })))
  await send(bob, said('Mine'))
  expect(await messagesOf(operator)).toEqual([])
  expect((await messagesOf(bob)).map(({ parts }) => parts[0].text)).toEqual(['Mine', 'Echo: Mine'])
  expect((await bob.call('GET', `chat/${encodeURIComponent(JSON.stringify([ann.id, 'same']))}`)).status).toBe(400)

  const [, asking] = await messagesOf(ann)
  const [call] = asking.parts
  const approving = {
    ...asking,
    parts: [{ ...call, state: 'approval-responded', approval: { ...call.approval, approved: true } }],
  }
  expect([await send(bob, approving), stack.count('in her chat')]).toEqual([404, 0])
  expect([await send(ann, approving), stack.count('in her chat')]).toEqual([200, 1])
})
