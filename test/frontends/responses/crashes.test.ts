// Each test kills hosts, so each has emulators of its own.
import { startStack, use, type Stack } from '../../support/api-stack'
import { waitFor } from '../../support/host'

const stacks: Stack[] = []
afterAll(() => Promise.all(stacks.map((stack) => stack.stop())))

async function ownStack(provider: 'blob' | 'cosmos') {
  const stack = await startStack(provider)
  stacks.push(stack)
  return stack
}

test.concurrent.each(['blob', 'cosmos'] as const)(
  'on %s, a class in state outlives its host, and a host without its type fails loudly and loses nothing',
  async (provider) => {
    const stack = await ownStack(provider)
    const first = await stack.startHost()
    const deposited = await first.ask(use('deposit', { cents: 1250 }))
    const plain = await first.ask('/count')
    await first.kill()

    const second = await stack.startHost()
    const balance = await second.ask('/balance', deposited)
    expect(balance.output_text).toBe('€12.50')
    const branch = await second.ask('/balance', deposited)
    const thread = `threads/${deposited.thread_id}`
    await second.kill()

    const [without, refused, passed] = await Promise.all([
      stack.startHost({ WITHOUT_MONEY: '1' }),
      stack.command('check', [], { WITHOUT_MONEY: '1' }),
      stack.command('check'),
    ])
    expect(passed).toMatchObject({ code: 0, stdout: expect.stringContaining('Checked 3 threads') })
    expect(refused.code).toBe(1)
    expect(refused.stdout).toMatch(new RegExp(`${deposited.thread_id}, checkpoint 2.*"test.Money"`))
    expect(refused.stdout).not.toContain(plain.thread_id)

    const held = async (host) => {
      const { messages, turns, state } = await host.read(`${thread}/export`)
      return { messages, turns, state }
    }
    const before = await held(without)
    const loudly = { code: 'type_not_registered', message: expect.stringContaining('test.Money') }
    await expect(without.ask('/balance', deposited)).rejects.toMatchObject({ status: 409, ...loudly })
    await expect(without.ask('/balance', balance)).rejects.toMatchObject({ status: 409, ...loudly })
    await expect(
      without.openai.responses.stream({ input: 'x', previous_response_id: balance.id }).done(),
    ).rejects.toThrow('test.Money')
    expect((await without.read(`${thread}/checkpoints`)).checkpoints.at(-1)).toMatchObject({ blocked: true })
    expect((await without.ask('/count', plain)).output_text).toBe('2')
    expect(await held(without)).toEqual(before)
    const queued = await without.ask('/balance', branch, { background: true })
    await waitFor(async () => (await without.read(`threads/${branch.thread_id}`)).concerns.length > 0)
    expect((await without.openai.responses.retrieve(queued.id)).status).toBe('queued')
    await without.kill()

    const restored = await stack.startHost()
    const more = await restored.ask(use('deposit', { cents: 50 }), balance)
    expect(await restored.ask('/balance', more)).toMatchObject({ output_text: '€13.00', thread_id: balance.thread_id })
    expect((await restored.call('POST', `threads/${branch.thread_id}/resume`)).status).toBe(204)
    const resumed = await restored.openai.responses.stream({ response_id: queued.id }).finalResponse()
    expect(resumed.output_text).toBe('€12.50')
  },
)

test('what a killed host had taken on is finished, or shown as unknown until an operator resolves it', async () => {
  const stack = await ownStack('blob')
  const lease = { TURN_LEASE_SECONDS: '3' }
  const doomed = await stack.startHost(lease)
  const ordered = await doomed.ask(use('order', { label: 'before the crash' }))
  const labels = ['held recorded', 'held failed', 'held retried']
  const ask = (host, label) => host.ask(use('act', { label }), undefined, {}, label)
  const lost = Promise.allSettled(labels.map((label) => ask(doomed, label)))
  await Promise.all(labels.map(stack.started))
  const asked = await doomed.ask(use('guarded', { label: 'approved later' }))
  stack.script('in the background', () => new Promise(() => {}))
  const background = await doomed.ask('in the background', undefined, { background: true })
  await waitFor(() => stack.model.requests.some(({ userText }) => userText === 'in the background'))
  await doomed.kill()
  await lost
  labels.forEach(stack.release)
  stack.script('in the background', () => 'Finished elsewhere.')

  const host = await stack.startHost()
  const responses = await Promise.all(labels.map((label) => ask(host, label)))
  for (const { output } of responses) expect(output[0]).toMatchObject({ type: 'mcp_call', status: 'incomplete' })
  expect(labels.map(stack.count)).toEqual([1, 1, 1])
  const followed = host.openai.responses.stream({ response_id: background.id })
  expect((await followed.finalResponse()).output_text).toBe('Finished elsewhere.')
  await host.ask([{ type: 'mcp_approval_response', approval_request_id: asked.output.at(-1).id, approve: true }], asked)
  expect(stack.count('approved later')).toBe(1)
  await waitFor(async () => (await host.read('threads/attention')).attention.length === 3)

  const paths = responses.map(({ thread_id, output }) => `threads/${thread_id}/executions/${output[0].id}`)
  const resolve = (index: number, body) => host.call('POST', `${paths[index]}/resolve`, body)
  const heard = (index: number, text: string) =>
    waitFor(async () => {
      const { messages } = await host.read(`threads/${responses[index].thread_id}/messages`)
      return messages.at(-1).role === 'assistant' && JSON.stringify(messages.at(-1)).includes(text)
    }, `the agent to say "${text}"`)
  expect(await host.read(paths[0])).toMatchObject({ status: 'unknown' })
  expect((await resolve(0, { retry: true, result: 1 })).status).toBe(400)
  expect((await resolve(0, { status: 'completed', result: 'Ticket 42' })).body).toMatchObject({
    status: 'completed',
    resolvedBy: 'operator',
  })
  expect((await resolve(1, { error: 'It never arrived.' })).body).toMatchObject({ status: 'failed' })
  expect((await resolve(2, { retry: true })).status).toBe(200)
  await Promise.all([heard(0, 'Ticket 42'), heard(1, 'It never arrived.'), heard(2, 'done')])
  expect(await resolve(0, { retry: true })).toMatchObject({ status: 409, body: { code: 'execution_not_resolvable' } })
  expect(labels.map(stack.count)).toEqual([1, 1, 2])
  expect((await host.read('threads/attention')).attention).toEqual([])
  expect(await host.openai.responses.retrieve(responses[0].id)).toEqual(responses[0])

  const { operationId } = await host.read(`threads/${ordered.thread_id}/executions/${ordered.output[0].id}`)
  expect((await host.call('POST', `operations/${operationId}`, { result: 'Shipped' })).body.changed).toBe(true)
  await host.kill()
  const last = await stack.startHost()
  expect((await last.call('POST', `operations/${operationId}`, { result: 'Again' })).body.changed).toBe(false)
  expect(await last.read(`threads/${ordered.thread_id}/executions/${ordered.output[0].id}`)).toMatchObject({
    result: 'Shipped',
  })
})
