import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { projectFolder } from '../../support/project-folder'

const files = {
  'schemas.ts': `import { z } from 'zod'
    export const lines = z.object({ lines: z.array(z.object({ sku: z.string() })) })`,
  'helper.mjs': `import { z } from 'zod'
    export const again = ({ ask }) => ask('in a helper', { of: ['a'], text: 't', schema: z.string() })`,
  'unused.ts': `import { z } from 'zod'
    export const never = (flow) => flow.ask('unused', { of: ['a'], text: 't', schema: z.string() })`,
  'agent.ts': `import { z, type ZodType } from 'zod'
    import { lines } from './schemas.js'
    export { again } from './helper.mjs'
    throw new Error('The module itself must not run.')
    const bad = z.object({ at: z.object({}) })
    const shadowed = bad
    const later: string[] = []
    enum Size { Small = 's' }
    function withNote(shape: Record<string, ZodType>) { return z.object({ ...shape, note: z.string().refine((text) => text) }) }
    export async function run(input: { choices: string[] }, flow: any, client: any) {
      const to = { of: ['a'], text: 't' }
      await flow.ask('fine', { ...to, schema: withNote({ size: z.enum(Size) }) })
      await flow.ask('imported', { of: ['a'], text: 't', schema: lines })
      const schema = withNote({ any: z.any() as ZodType<string> })
      const options = { ...to, schema }
      if (input.choices.length > 9) await flow.ask('local', options)
      await flow.ask('of the input', { ...to, schema: z.object({ pick: z.enum(input.choices) }) })
      await flow.ask('filled later', { ...to, schema: z.object({ pick: z.enum(later) }) })
      for (const shadowed of await flow.step('load', () => [])) await flow.ask('shadowed', { ...to, schema: shadowed })
      let changed = bad
      changed = withNote({})
      await flow.ask('changed', { ...to, schema: changed })
      await client.ask('no form', { schema: bad })
    }`,
}

test('a form is judged wherever its schema needs no value of the task, and nowhere else', async () => {
  const { path } = projectFolder(files)
  const script = `require(${JSON.stringify(join(__dirname, '../../../dist/cli/project/form-faults'))})
    .formFaults({ workflows: {} }, require('node:path').resolve('agent.ts')).then((all) => console.log(all.join('\\n')))`
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', script], { cwd: path })
  expect(stdout.trim().split('\n')).toEqual([
    expect.stringContaining('Form "imported" (agent.ts:13): no card can show "lines"'),
    expect.stringContaining('Form "local" (agent.ts:16): no card can show "any"'),
    expect.stringContaining('Form "in a helper" (helper.mjs:2): a card needs a schema with named fields'),
  ])
})
