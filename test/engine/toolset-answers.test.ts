import { mcp } from 'turnkeep'
import { scriptedModel, testAgent } from 'turnkeep/testing'
import { startMcpServer } from '../support/mcp-server'

let server
afterEach(() => server.stop())

async function pay() {
  const model = scriptedModel([{ tool: 'bank_pay' }, 'Noted.'])
  const chat = testAgent({ toolsets: { bank: mcp({ url: server.url }) } }, { model })
  await chat.say('pay')
  return { status: (await chat.executions())[0].status, told: JSON.stringify(model.prompts[1].messages.at(-1)) }
}

test.each(['{"jsonrpc":"2.0","resu', '{}'])('a call that is answered 200 with %s is unknown', async (body) => {
  server = await startMcpServer({ pay: {} })
  server.intercept = (method, response) =>
    method === 'tools/call' && !!response.writeHead(200, { 'content-type': 'application/json' }).end(body)
  expect(await pay()).toMatchObject({ status: 'unknown' })
})

test.each([
  [false, 'completed'],
  [true, 'failed'],
])('a result that is only structured reaches the model, with isError %s', async (isError, status) => {
  server = await startMcpServer({ pay: { run: () => ({ content: [], structuredContent: { id: 'R-7' }, isError }) } })
  expect(await pay()).toEqual({ status, told: expect.stringContaining('R-7') })
})
