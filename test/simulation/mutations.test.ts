import { mutations } from './mutations'
import { simulate } from './run-simulation'

test.each(mutations)('the simulation fails without $without', async ({ without, broken }) => {
  const { output, code } = await simulate(['--without', without])
  expect({ output, code }).toEqual({ output: expect.stringMatching(broken), code: 0 })

  const intact = await simulate(['--seed', /--seed (\S+)/.exec(output)[1]])
  expect(intact.output.replace(/^ *\d+\.\d{3} .*\n/gm, '')).toMatch(/^Every promise held/)
})
