import { readFileSync } from 'node:fs'
import { join } from 'node:path'

/** A file of the installed package itself. */
export const packageFile = (...path: string[]): string => join(__dirname, '..', '..', '..', ...path)

export const packageJson = (): { version: string; exports: Record<string, unknown> } =>
  JSON.parse(readFileSync(packageFile('package.json'), 'utf8'))
