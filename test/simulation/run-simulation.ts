import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'

export const root = join(__dirname, '..', '..')

/** Gives all that it printed. It is stopped as soon as that holds `enough`. */
export function simulate(args, { build = join(root, 'dist'), enough = undefined } = {}) {
  const child = spawn(process.execPath, [join(__dirname, 'simulate.js'), ...args], { env: { SIMULATED_BUILD: build } })
  let output = ''
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (text) => {
      output += text
      if (enough?.test(output)) child.kill()
    })
  }
  return once(child, 'close').then(([code]) => ({ code, output }))
}
