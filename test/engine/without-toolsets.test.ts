import { mcp } from 'turnkeep'
import { z } from 'zod'
import { startModelServer } from '../support/model-server'
import { createWorld } from './world'

const mockLoaded = []
jest.mock('@ai-sdk/mcp', () => void mockLoaded.push('client'))

test('the MCP client loads with the first turn that has a toolset, and not before', async () => {
  const model = await startModelServer()
  const tools = { act: { inputSchema: z.object({}), execute: () => 'done' } }
  const [plain, withToolset] = [{}, { toolsets: { crm: mcp({ url: model.url }) } }].map((more) =>
    createWorld({ tools, ...more }, { model }),
  )
  await plain.say('act {}')
  const before = [...mockLoaded]
  await withToolset.say('act {}')
  await model.stop()
  expect([before, mockLoaded]).toEqual([[], ['client']])
  expect([plain.texts(), withToolset.texts()]).toEqual([['Result: done'], ['Result: done']])
})
