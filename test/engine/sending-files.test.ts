import { defineAgent, tool } from 'turnkeep'
import { checkCrashes, scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'

const CSV = 'Renée,12\n'.repeat(400)
const sent = { type: 'file', name: 'sales.csv', contentType: 'text/csv', bytes: Buffer.from(CSV) }
const attaching = (_input, { attach }) => (attach({ name: 'sales.csv', bytes: CSV }), 'Attached.')
const toolsOf = (execute = attaching as (input, context) => unknown, options = {}) => ({
  report: tool({ description: 'Reports.', inputSchema: z.object({}), readOnly: true, execute, ...options }),
})
const reporting = () => scriptedModel([{ tool: 'report', input: {} }, 'Here.', 'It came.'])
const filesIn = (replies) => replies.filter(({ type }) => type === 'file')

test("a tool's file follows the answer once, wherever a crash comes", () =>
  checkCrashes(async () => {
    const chat = testAgent(defineAgent({ tools: toolsOf() }), { model: reporting() })
    expect(await chat.say('Report')).toEqual(['Here.', sent])
  }))

test("a handler's file keeps its place among its replies, wherever a crash comes", () =>
  checkCrashes(async () => {
    const onMessage = ({ reply }) =>
      ['Before.', { name: 'sales.csv', bytes: Buffer.from(CSV) }, 'After.'].forEach(reply)
    expect(await testAgent(defineAgent({ onMessage })).say('Report')).toEqual(['Before.', sent, 'After.'])
  }))

test("a sub-agent's sub-agent reads the conversation's files, and hands one back", async () => {
  const prompts = []
  const model = scriptedModel(({ messages, tools }) => {
    prompts.push(messages)
    const [name] = Array.isArray(tools) ? tools : Object.keys(tools)
    const input = name === 'report' ? {} : { task: 'Copy it.' }
    return messages.at(-1).role === 'tool' ? 'Done.' : { tool: name, input }
  })
  const tools = toolsOf(async (_input, { attachments: [file], attach }) =>
    attach({ name: 'sales.csv', bytes: await file.text() }),
  )
  const middle = defineAgent({ description: 'Delegates.', agents: { clerk: { description: 'Copies.', tools } } })
  const chat = testAgent(defineAgent({ attachments: true, agents: { middle } }), { model })
  const attachments = [{ name: 'in.csv', contentType: 'text/csv', bytes: async () => Buffer.from(CSV) }]
  expect(await chat.say('A secret.', { attachments })).toEqual(['Done.', sent])
  const clerks = JSON.stringify(prompts[2])
  expect([clerks.includes('in.csv'), clerks.includes('"type":"file"'), clerks.includes('secret')]).toEqual([
    true,
    true,
    false,
  ])
})

test('the file of a result that comes after its timeout follows the turn that reports it', async () => {
  let finish
  const late = async (input, context) => (await new Promise((resolve) => (finish = resolve)), attaching(input, context))
  const tools = toolsOf(late, { readOnly: false, timeoutSeconds: 5 })
  const chat = testAgent(defineAgent({ tools }), { model: reporting() })
  await Promise.all([chat.say('Report'), chat.advance({ seconds: 30 })])
  expect(filesIn(chat.replies)).toEqual([])
  finish()
  await chat.advance({ minutes: 2 })
  expect(chat.replies.slice(-2)).toEqual(['It came.', sent])
})

describe('a turn that is stopped after its tool has finished', () => {
  async function stopped(agent) {
    let onWaiting, finish
    const waiting = new Promise((resolve) => (onWaiting = resolve))
    const execute = () => new Promise((resolve) => onWaiting((finish = resolve)))
    const tools = { ...agent.tools, wait: toolsOf(execute).report }
    const model = scriptedModel(({ messages, tools }) => {
      const names = Array.isArray(tools) ? tools : Object.keys(tools)
      if (messages.at(-1).role === 'tool') return names.includes('wait') ? { tool: 'wait', input: {} } : 'Done.'
      return names.includes('clerk') ? { tool: 'clerk', input: { task: 'Report.' } } : { tool: 'report', input: {} }
    })
    const chat = testAgent(defineAgent({ ...agent, tools }), { model })
    const saying = chat.say('Report')
    await waiting
    await Promise.all([saying, chat.stop(), chat.advance({ seconds: 1 }).then(() => finish('ok'))])
    await chat.advance({ minutes: 2 })
    return chat.replies
  }
  const agents = { clerk: { description: 'Reports.', tools: toolsOf() } }

  test.each([{ tools: toolsOf() }, { agents }])('sends the file: %#', async (agent) => {
    expect(filesIn(await stopped(agent))).toEqual([sent])
  })

  test.each([{ tools: toolsOf() }, { agents }])('only names it if beforeReply has had no say: %#', async (agent) => {
    const replies = await stopped({ ...agent, beforeReply() {} })
    expect(replies.at(-1)).toBe('I did not send `sales.csv`, because I was stopped before my answer.')
    expect(filesIn(replies)).toEqual([])
  })
})

test.each([
  ['its tool throws', { tools: toolsOf((input, context) => Promise.reject(new Error(attaching(input, context)))) }],
  ['the answer is withheld', { tools: toolsOf(), beforeReply: () => Promise.reject(new Error('No.')) }],
])('no file is sent if %s', async (_why, agent) => {
  expect(await testAgent(defineAgent(agent), { model: reporting() }).say('Report')).toEqual([expect.any(String)])
})

test.each([
  [{ name: ' ', bytes: 'a' }, 'needs a "name"'],
  [{ name: 'a.csv', bytes: '' }, 'is empty'],
  [{ name: 'a.csv', bytes: [1] }, 'a Uint8Array or a text'],
  [{ name: 'a.csv', contentType: 'csv', bytes: 'a' }, 'a type such as'],
  [{ name: 'a.bin', bytes: new Uint8Array(10 * 2 ** 20 + 1) }, '10 MB together'],
])('a file that cannot be sent is refused where it is given: %#', async (file, message) => {
  const chat = testAgent(defineAgent({ onMessage: (turn) => turn.reply(file) }))
  await chat.say('Report')
  expect(await chat.events()).toContainEqual(
    expect.objectContaining({ code: 'invalid_file', message: expect.stringContaining(message) }),
  )
})
