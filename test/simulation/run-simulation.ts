import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'

/** Gives all that it printed. */
export function simulate(args) {
  const child = spawn(process.execPath, [join(__dirname, 'simulate.js'), ...args], { env: {} })
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text))
  return once(child, 'close').then(([code]) => ({ code, output }))
}
