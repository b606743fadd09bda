import { z } from 'zod'
import { TurnkeepError } from '../errors'
import { isTrustworthy, type AuthSettings } from '../http/access/identity'
import { hourly, nextOccurrence } from './schedule'

export type Environment = Record<string, string | undefined>

export interface Settings {
  /** True only on a developer's machine: under the local host or Core Tools. */
  local: boolean
  port: number
  storageProvider: 'memory' | 'blob' | 'cosmos'
  /** The storage account: a connection string, or else the addresses to reach with an identity. */
  storageAccount: { connectionString?: string; blobServiceUri?: string; queueServiceUri?: string; clientId?: string }
  cosmosEndpoint?: string
  cosmosDatabase: string
  cosmosKey?: string
  modelBaseUrl?: string
  modelName?: string
  modelApi: 'chat' | 'responses'
  modelReasoningEffort?: (typeof reasoningEfforts)[number]
  modelApiKey?: string
  modelTokenScope: string
  modelContextTokens?: number
  botAppId?: string
  botTenantId?: string
  /** In lower case. */
  botAllowedTenants?: string[]
  tokenServiceEndpoint?: string
  azureClientId?: string
  /** Present when callers sign in. */
  auth?: AuthSettings
  turnLeaseSeconds: number
  journalRetentionDays: number
  threadRetentionDays?: number
  usageRetentionDays: number
  journalCleanupSchedule: string
}

interface SettingProblem {
  setting: string
  /** Completes a sentence that starts with the setting's name. It never quotes the value, which may be a secret. */
  problem: string
}

export class SettingsError extends TurnkeepError {
  constructor(readonly problems: SettingProblem[]) {
    super('invalid_settings', problems.map(({ setting, problem }) => `${setting} ${problem}.`).join(' '))
  }
}

/** The local host sets this to its own process id, which no app setting can know. */
export const localHostMark = 'TURNKEEP_LOCAL_HOST'

export const developmentStorage = 'UseDevelopmentStorage=true'

const reasoningEfforts = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const

const text = z.string().optional()
const word = z.string().regex(/^\S+$/, 'must not contain spaces').optional()
const address = z
  .url({ protocol: /^https?$/, error: 'must be an address that starts with https:// or http://' })
  .transform((url) => url.replace(/\/+$/, ''))
  .optional()
const number = (rule: string, fits: (value: number) => boolean) =>
  z
    .string()
    .refine((value) => /^(\d+\.?\d*|\.\d+)(e[-+]?\d)?$/i.test(value) && fits(Number(value)), `must be ${rule}`)
    .transform(Number)

const schedule = z
  .string()
  .transform((value) => value.replace(/\s+/g, ' '))
  .refine((value) => nextOccurrence(value), `must be an NCRONTAB schedule, such as "${hourly}" for every hour`)

const schema = z.object({
  PORT: number('a whole number up to 65535', (port) => Number.isInteger(port) && port <= 65535).default(7071),
  STORAGE_PROVIDER: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['memory', 'blob', 'cosmos'], 'must be memory, blob or cosmos'))
    .default('blob'),
  AzureWebJobsStorage: z
    .string()
    .transform((value) => value.replace(/^UseDevelopmentStorage\s*=\s*true\s*;?$/i, developmentStorage))
    .refine(
      (value) => /^UseDevelopmentStorage=true|(^|;)\s*(AccountKey|SharedAccessSignature)=./.test(value),
      `must be a storage connection string, or ${developmentStorage} for Azurite`,
    )
    .optional(),
  AzureWebJobsStorage__accountName: word,
  AzureWebJobsStorage__blobServiceUri: address,
  AzureWebJobsStorage__queueServiceUri: address,
  AzureWebJobsStorage__clientId: word,
  AZURE_CLIENT_ID: word,
  COSMOS_ENDPOINT: address,
  COSMOS_DATABASE: z.string().default('turnkeep'),
  COSMOS_KEY: word,
  MODEL_BASE_URL: address,
  MODEL_NAME: text,
  MODEL_API: z
    .string()
    .toLowerCase()
    .pipe(z.enum(['chat', 'responses'], 'must be chat or responses'))
    .default('chat'),
  MODEL_REASONING_EFFORT: z
    .string()
    .toLowerCase()
    .pipe(z.enum(reasoningEfforts, `must be one of ${reasoningEfforts.join(', ')}`))
    .optional(),
  MODEL_API_KEY: word,
  MODEL_TOKEN_SCOPE: word,
  MODEL_CONTEXT_TOKENS: number('a whole number, 1000 or more', (n) => Number.isInteger(n) && n >= 1000).optional(),
  BOT_APP_ID: word,
  BOT_TENANT_ID: word,
  BOT_ALLOWED_TENANTS: z
    .string()
    .toLowerCase()
    .transform((list) => list.split(/[\s,;]+/).filter(Boolean))
    .refine((tenants) => tenants.length > 0, 'must list tenant ids, separated by commas')
    .optional(),
  TOKEN_SERVICE_ENDPOINT: address,
  AUTH_ISSUER: address.refine(
    (url) => !url || isTrustworthy(url),
    'must start with https://, unless it is on loopback',
  ),
  AUTH_AUDIENCE: word,
  AUTH_SCOPE: word,
  AUTH_CLIENT_ID: word,
  TURN_LEASE_SECONDS: number('a number from 2 to 3600', (seconds) => seconds >= 2 && seconds <= 3600).default(30),
  JOURNAL_RETENTION_DAYS: number('a number of days, 0 or more, such as 30 or 0.5', () => true).default(30),
  THREAD_RETENTION_DAYS: number('a number of days above 0; unset it to keep history', (days) => days > 0).optional(),
  USAGE_RETENTION_DAYS: number('a number of days, 0 or more, such as 400', () => true).default(400),
  JOURNAL_CLEANUP_SCHEDULE: schedule.default(hourly),
})

export const settingNames: readonly string[] = Object.keys(schema.shape)

/** Reads every setting, or throws a `SettingsError` that names each one at fault. An empty value is unset. */
export function readSettings(env: Environment = process.env): Settings {
  const values = parseValues(env)
  const settings = toSettings(values, isLocal(env))
  const problems = missingSettings(settings, values)
  if (problems.length > 0) throw new SettingsError(problems)
  return settings
}

/** The local host's port alone, for a client that needs no other setting. */
export const readPort = (): number => parseValues({ PORT: process.env.PORT }).PORT

/** The timer must register even while a setting is wrong, this one included. */
export const cleanupSchedule = (env: Environment = process.env): string =>
  schedule.safeParse(env.JOURNAL_CLEANUP_SCHEDULE?.trim()).data ?? hourly

function parseValues(env: Environment): z.output<typeof schema> {
  const parsed = schema.safeParse(
    Object.fromEntries(settingNames.map((name) => [name, env[name]?.trim() || undefined])),
  )
  if (!parsed.success) {
    throw new SettingsError(
      parsed.error.issues.map((issue) => ({ setting: `${issue.path[0] as string}`, problem: issue.message })),
    )
  }
  return parsed.data
}

function isLocal(env: Environment): boolean {
  if (env.WEBSITE_SITE_NAME || env.WEBSITE_INSTANCE_ID) return false
  return env[localHostMark] === String(process.pid) || env.FUNCTIONS_CORETOOLS_ENVIRONMENT?.toLowerCase() === 'true'
}

function toSettings(values: z.output<typeof schema>, local: boolean): Settings {
  const account = values.AzureWebJobsStorage__accountName
  const blobServiceUri =
    values.AzureWebJobsStorage__blobServiceUri ?? (account && `https://${account}.blob.core.windows.net`)
  const queueServiceUri =
    values.AzureWebJobsStorage__queueServiceUri ?? (account && `https://${account}.queue.core.windows.net`)
  const azurite = local && !blobServiceUri && !queueServiceUri ? developmentStorage : undefined
  // As for the platform's own triggers, a connection string overrides the identity-based settings.
  const connectionString = values.AzureWebJobsStorage ?? azurite
  return {
    local,
    port: values.PORT,
    storageProvider: values.STORAGE_PROVIDER,
    storageAccount: connectionString
      ? { connectionString }
      : { blobServiceUri, queueServiceUri, clientId: values.AzureWebJobsStorage__clientId },
    cosmosEndpoint: values.COSMOS_ENDPOINT,
    cosmosDatabase: values.COSMOS_DATABASE,
    cosmosKey: values.COSMOS_KEY,
    modelBaseUrl: values.MODEL_BASE_URL,
    modelName: values.MODEL_NAME,
    modelApi: values.MODEL_API,
    modelReasoningEffort: values.MODEL_REASONING_EFFORT,
    modelApiKey: values.MODEL_API_KEY,
    modelTokenScope: values.MODEL_TOKEN_SCOPE ?? 'https://cognitiveservices.azure.com/.default',
    modelContextTokens: values.MODEL_CONTEXT_TOKENS,
    botAppId: values.BOT_APP_ID,
    botTenantId: values.BOT_TENANT_ID,
    botAllowedTenants: values.BOT_ALLOWED_TENANTS,
    tokenServiceEndpoint: values.TOKEN_SERVICE_ENDPOINT,
    azureClientId: values.AZURE_CLIENT_ID,
    auth: authOf(values),
    turnLeaseSeconds: values.TURN_LEASE_SECONDS,
    journalRetentionDays: values.JOURNAL_RETENTION_DAYS,
    threadRetentionDays: values.THREAD_RETENTION_DAYS,
    usageRetentionDays: values.USAGE_RETENTION_DAYS,
    journalCleanupSchedule: values.JOURNAL_CLEANUP_SCHEDULE,
  }
}

function authOf(values: z.output<typeof schema>): AuthSettings | undefined {
  const { AUTH_ISSUER: issuer, AUTH_AUDIENCE: audience, AUTH_SCOPE: scope = 'access' } = values
  return issuer && audience ? { issuer, audience, scope, clientId: values.AUTH_CLIENT_ID ?? audience } : undefined
}

function missingSettings(settings: Settings, values: z.output<typeof schema>): SettingProblem[] {
  const { local, storageProvider, storageAccount: account } = settings
  const byIdentity = storageProvider !== 'memory' && !account.connectionString
  const noAccount = 'is not set, and neither is AzureWebJobsStorage'
  const rules: [broken: unknown, setting: string, problem: string][] = [
    [
      storageProvider === 'memory' && !local,
      'STORAGE_PROVIDER',
      'can be memory only on a local host. Use blob or cosmos',
    ],
    [byIdentity && !account.blobServiceUri, 'AzureWebJobsStorage__blobServiceUri', noAccount],
    [byIdentity && !account.queueServiceUri, 'AzureWebJobsStorage__queueServiceUri', noAccount],
    [
      storageProvider === 'cosmos' && !settings.cosmosEndpoint,
      'COSMOS_ENDPOINT',
      'is needed when STORAGE_PROVIDER is cosmos',
    ],
    [settings.modelBaseUrl && !settings.modelName, 'MODEL_NAME', 'is needed when MODEL_BASE_URL is set'],
    [values.AUTH_ISSUER && !values.AUTH_AUDIENCE, 'AUTH_AUDIENCE', 'is needed when AUTH_ISSUER is set'],
    [values.AUTH_AUDIENCE && !values.AUTH_ISSUER, 'AUTH_ISSUER', 'is needed when AUTH_AUDIENCE is set'],
  ]
  return rules.filter(([broken]) => broken).map(([, setting, problem]) => ({ setting, problem }))
}
