import { readdirSync } from 'node:fs'
import { join } from 'node:path'

const notSource = /^(\..*|node_modules|dist|deploy)$/

/** The files in a folder and below it, without what is installed, built or hidden. */
export function filesUnder(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !notSource.test(name))
    .flatMap((entry) => (entry.isDirectory() ? filesUnder(join(folder, entry.name)) : join(folder, entry.name)))
    .sort()
}
