import { z } from 'zod'
import { TurnkeepError } from '../../errors'
import { localHostMark, settingNames, type Environment } from '../../functions/settings'
import { readJsonFile } from './json-file'

const entries = z.record(z.string(), z.unknown())
const scalar = z.union([z.string(), z.number(), z.boolean()]).nullable()

// Core Tools reads names in any letter case.
const sameName = (one: string, other: string): boolean => one.trim().toLowerCase() === other.toLowerCase()
const knownName = (name: string): string | undefined => settingNames.find((known) => sameName(name, known))

/**
 * Marks this process as local, and copies local.settings.json into the environment, where the agent's own code
 * can read it too. What the environment already holds wins.
 */
export async function loadLocalSettings(file = 'local.settings.json', env: Environment = process.env): Promise<void> {
  const invalid = (why: string): Error => new TurnkeepError('invalid_settings_file', `${file} ${why}.`)
  env[localHostMark] = String(process.pid)
  for (const [written, value] of Object.entries(valuesOf((await readJsonFile(file)) ?? {}, invalid))) {
    const name = knownName(written) ?? written.trim()
    if (!scalar.safeParse(value).success) throw invalid(`must give "${name}" a string, a number or a boolean`)
    if (value !== null && !env[name]?.trim()) env[name] = String(value)
  }
}

function valuesOf(content: unknown, invalid: (why: string) => Error): Record<string, unknown> {
  const shape = 'must look like {"Values": {"NAME": "value"}}'
  const sections = Object.entries(entries.safeParse(content).data ?? { Values: 'not an object' })
  const section = (wanted: string): unknown => sections.find(([name]) => sameName(name, wanted))?.[1]

  if (sameName(String(section('IsEncrypted')), 'true')) throw invalid('is encrypted. Run "func settings decrypt"')
  const misplaced = sections.find(([name]) => knownName(name))
  if (misplaced) throw invalid(`has "${misplaced[0]}" outside "Values". It ${shape}`)
  const values = entries.safeParse(section('Values') ?? {}).data
  if (!values) throw invalid(shape)
  return values
}
