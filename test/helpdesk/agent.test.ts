import { checkCrashes, scriptedModel, testAgent } from 'turnkeep/testing'
import agent from '../../src/helpdesk/agent'

const helpdesk = (...script) => testAgent(agent, { model: scriptedModel(script) })
const stored = async (chat, folder) => (await chat.storage.list(`users/user/${folder}/`)).keys

test('a person sees their own tickets, and not those of others', async () => {
  const list = { tool: 'list_tickets' }
  const chat = helpdesk(
    { tool: 'create_ticket', input: { title: ' Printer ' } },
    'Opened.',
    list,
    'One.',
    list,
    'None.',
  )
  const bob = chat.as('bob')
  await chat.say('The printer is on fire')
  await chat.say('My tickets?')
  await bob.say('My tickets?')
  expect((await chat.executions()).at(-1).result).toMatchObject([{ title: 'Printer' }])
  expect((await bob.executions()).at(-1).result).toEqual([])
})

test.each([
  ['approve', 1],
  ['deny', 0],
])('access waits for a decision: %s', async (decide, grants) => {
  const chat = helpdesk({ tool: 'grant_access', input: { system: 'payroll' } }, 'Please confirm.', 'Decided.')
  await chat.say('I need payroll')
  expect(await stored(chat, 'access')).toEqual([])
  await chat[decide]()
  expect(await stored(chat, 'access')).toHaveLength(grants)
})

test('the supplier completes an order with the id that it was given', async () => {
  const chat = helpdesk({ tool: 'order_laptop', input: { model: 'X1' } }, 'Ordered.', 'It has shipped.')
  await chat.say('A laptop, please')
  const [{ value }] = await chat.storage.read(await stored(chat, 'orders'))
  await chat.advance({ days: 3 })
  expect(await chat.complete(value.operationId, { result: 'shipped' })).toEqual(['It has shipped.'])
})

test('/delete clears the count', async () => {
  const chat = helpdesk()
  for (const text of ['/count', '/count', '/delete', '/count']) await chat.say(text)
  expect(chat.replies).toEqual(['1', '2', expect.stringContaining('cleared'), '1'])
})

test('no crash doubles a ticket, a count or a reminder', () =>
  checkCrashes(async () => {
    const remind = { tool: 'remind_me', input: { text: 'Call IT', inSeconds: 600 } }
    const chat = helpdesk({ tool: 'create_ticket', input: { title: 'Printer' } }, 'Opened.', remind, 'Set.')
    await chat.say('The printer is on fire')
    expect(await chat.say('/count')).toEqual(['1'])
    await chat.say('Remind me')
    expect(await chat.advance({ minutes: 10 })).toEqual(['Reminder: Call IT'])
    const [{ status }] = await chat.executions()
    expect(status === 'completed' ? [1] : [0, 1]).toContain((await stored(chat, 'tickets')).length)
  }))
