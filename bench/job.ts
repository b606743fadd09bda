// One measure for one column, in a process of its own. It sends its rows to main.ts.
import { columns } from './catalogue'
import { startStack } from './rig/stack'
import type { Measure } from './table'

export async function main() {
  const [name, column] = process.argv.slice(2)
  const measure: Measure = (await import(`./measures/${name}.ts`))[name]
  const { provider, app } = columns[column]
  const stack = provider && (await startStack(provider))
  try {
    for await (const row of await measure(stack, app)) {
      await new Promise((sent) => process.send(row, sent))
    }
  } finally {
    await stack?.stop()
  }
  process.exit()
}
