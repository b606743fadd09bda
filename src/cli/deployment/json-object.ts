import { z } from 'zod'
import { TurnkeepError } from '../../errors'
import { readJsonFile } from '../project/json-file'

/** A JSON file that must hold an object, such as a package.json. Nothing if it is missing or blank. */
export async function readJsonObject(path: string): Promise<Record<string, unknown> | undefined> {
  const content = z
    .record(z.string(), z.unknown())
    .optional()
    .safeParse(await readJsonFile(path))
  if (content.success) return content.data
  throw new TurnkeepError('invalid_settings_file', `${path} must hold a JSON object.`)
}
