// Node's own runner takes TypeScript only on recent versions, and only with file extensions in every import.
import { spawnSync } from 'node:child_process'
import { existsSync, statSync } from 'node:fs'
import { resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { TurnkeepError } from '../../errors'
import { filesUnder } from '../project/source-files'

const isTest = (path: string): boolean => /\.test\.[cm]?[jt]s$/.test(path)

export function run(args: string[]): Promise<number> {
  const { positionals } = parseArgs({ args, allowPositionals: true })
  const files = (positionals.length > 0 ? positionals : ['.']).flatMap((path) => {
    if (!existsSync(path)) throw new TurnkeepError('invalid_arguments', `There is no ${path}.`)
    return statSync(path).isDirectory() ? filesUnder(path).filter(isTest) : path
  })
  if (files.length === 0) throw new TurnkeepError('invalid_arguments', 'No file is named like agent.test.ts.')

  const runner = ['--test-reporter=spec', require.resolve('./test-file')]
  const failed = files.filter((file) => {
    console.log(file)
    return spawnSync(process.execPath, [...runner, resolve(file)], { stdio: 'inherit' }).status !== 0
  })
  if (failed.length > 0) console.error(`\nFailed: ${failed.join(', ')}`)
  return Promise.resolve(failed.length > 0 ? 1 : 0)
}
