import { startStack, use, type Stack } from '../../support/api-stack'
import { waitFor } from '../../support/host'

let stack: Stack
beforeAll(async () => {
  stack = await startStack('blob')
})
afterAll(() => stack.stop())

const counted = (stdout: string, what: string) => Number(new RegExp(`(\\d+)  ${what}`).exec(stdout)?.[1])

test('a dry run counts what the timer then removes, and the conversation goes on', async () => {
  const expiring = { JOURNAL_RETENTION_DAYS: '0' }
  const host = await stack.startHost(expiring)
  const first = await host.ask(use('deposit', { cents: 100 }))
  const last = await host.ask('/count', await host.ask(use('order', { label: 'open' }), first))
  const thread = `threads/${first.thread_id}`
  const before = await host.read(`${thread}/export`)

  const [dry, young] = await Promise.all([stack.command('cleanup', ['--dry-run'], expiring), stack.command('cleanup')])
  expect(dry).toMatchObject({ code: 0, stdout: expect.stringContaining('Would remove') })
  expect(['turns', 'checkpoints', 'executions', 'messages'].map((what) => counted(dry.stdout, what))).toEqual([
    3, 2, 1, 0,
  ])
  expect([young.code, counted(young.stdout, 'turns')]).toEqual([0, 0])
  expect(await host.read(`${thread}/export`)).toEqual(before)

  expect((await host.post('/admin/functions/journalCleanup')).status).toBe(202)
  const logged = await waitFor(() => host.events('journal.cleaned')[0])
  expect(logged).toMatchObject({ turns: 3, checkpoints: 2, executions: 1 })
  expect(await host.read(`${thread}/export`)).toMatchObject({
    messages: before.messages,
    turns: [],
    checkpoints: [{ id: '3' }],
    executions: [{ toolName: 'order', status: 'waiting' }],
  })

  await expect(host.openai.responses.retrieve(first.id)).rejects.toMatchObject({ status: 404 })
  await expect(host.ask('/balance', first)).rejects.toMatchObject({ code: 'previous_response_not_found' })
  expect(await host.ask('/balance', last)).toMatchObject({ output_text: '€1.00', thread_id: first.thread_id })
  expect((await host.read(`${thread}/turns`)).turns).toMatchObject([{ turn: 4 }])
})

test('the command erases idle threads past THREAD_RETENTION_DAYS', async () => {
  const host = await stack.startHost()
  const { thread_id } = await host.ask('soon forgotten')
  const { code, stdout } = await stack.command('cleanup', [], { THREAD_RETENTION_DAYS: '0.000001' })
  expect([code, counted(stdout, 'threads')]).toEqual([0, 1])
  expect((await host.call('GET', `threads/${thread_id}`)).status).toBe(404)
})

test('check and cleanup refuse memory storage, where they would find nothing wrong', async () => {
  const runs = await Promise.all(
    ['check', 'cleanup'].map((it) => stack.command(it, [], { STORAGE_PROVIDER: 'memory' })),
  )
  for (const run of runs) expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining('STORAGE_PROVIDER') })
})
