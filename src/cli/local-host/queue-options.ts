import { existsSync } from 'node:fs'
import { z } from 'zod'
import { TurnkeepError } from '../../errors'
import { readJsonFile } from '../project/json-file'
import { packageFile } from '../project/package-files'

const seconds = z
  .string()
  .regex(/^\d+:\d\d:\d\d(\.\d+)?$/, 'must be a time span such as "00:00:05"')
  .transform((span) => span.split(':').reduce((total, part) => total * 60 + Number(part), 0))

// The defaults are those of Core Tools.
const queuesSchema = z.object({
  maxPollingInterval: seconds.default(2),
  visibilityTimeout: seconds.default(0),
  batchSize: z.int().min(1).max(32).default(16),
  newBatchThreshold: z.int().min(0).optional(),
  maxDequeueCount: z.int().min(1).default(5),
  messageEncoding: z.string().toLowerCase().default('base64'),
})
const hostSchema = z.object({ extensions: z.object({ queues: queuesSchema.prefault({}) }).prefault({}) }).prefault({})

/** Times are in seconds. */
export type QueueOptions = z.infer<typeof queuesSchema>

/** `extensions.queues` from the project's host.json, or else from the one that Turnkeep deploys. */
export async function readQueueOptions(): Promise<QueueOptions> {
  const path = existsSync('host.json') ? 'host.json' : packageFile('host.json')
  const { data, error } = hostSchema.safeParse(await readJsonFile(path))
  if (data) return data.extensions.queues
  const causes = error.issues.map((issue) => `${issue.path.join('.')}: ${issue.message}`)
  throw new TurnkeepError('invalid_settings_file', `${path} is wrong at ${causes.join('; ')}.`)
}
