import type { TokenCredential } from '@azure/identity'
import type { LanguageModel } from 'ai'
import type { Agent } from '../agent/agent'
import { createEngine, type Engine } from '../engine/engine'
import type { Log, WakeQueue } from '../engine/ports'
import { describeError } from '../errors'
import { createBotChannel } from '../frontends/bot/channel'
import type { Acknowledgement, Inbound } from '../frontends/bot/incoming/inbound'
import type { BotApp } from '../frontends/bot/messages-route'
import type { AuthSettings, Identity } from '../http/access/identity'
import { once } from '../once'
import type { StorageV2 } from '../storage/contract'
import { createCredential } from './clients/credential'
import { createModel } from './clients/model/model'
import { StorageQueue } from './clients/storage-queue'
import { createStorage } from './clients/storages'
import { memoryWakeQueue, storageWakeQueue } from './clients/wake-queue'
import { queues } from './resources'
import type { Settings } from './settings'
import { log as platformLog } from './telemetry/log'

const FLUSH_MS = 5000

/** Everything a function needs. Each client loads its SDK and connects when it is first used. */
export interface Runtime extends BotApp {
  settings: Settings
  queue: WakeQueue
  /** The queues behind `queue`. Absent with the memory provider. */
  storageQueues?: { wakeups: StorageQueue; poison: StorageQueue }
  credential(): TokenCredential
  /** The model that the settings name. */
  model(): Promise<LanguageModel>
  /** Writes what this instance has counted. A failure is logged. */
  writeUsage(): Promise<void>
}

export interface RuntimeOptions {
  threadStorage?: StorageV2
  dataStorage?: StorageV2
  queue?: WakeQueue
  log?: Log
  /** Whether the app serves `/api/requests`. */
  servesRequests?: boolean
}

/** The one place where settings become clients. */
export function createRuntime(agent: Agent, settings: Settings, options: RuntimeOptions = {}): Runtime {
  const { log = platformLog } = options
  const account = settings.storageAccount
  const app = createCredential(settings)
  const ownIdentity = account.clientId && account.clientId !== settings.azureClientId
  const credentials = { app, storageAccount: ownIdentity ? createCredential(settings, account.clientId) : app }

  const threadStorage = options.threadStorage ?? createStorage('threads', settings, credentials)
  const dataStorage = options.dataStorage ?? createStorage('data', settings, credentials)
  const storageQueues =
    settings.storageProvider === 'memory'
      ? undefined
      : {
          wakeups: new StorageQueue(queues.wakeups, account, credentials.storageAccount),
          poison: new StorageQueue(queues.poison, account, credentials.storageAccount),
        }
  const queue =
    options.queue ??
    (storageQueues ? storageWakeQueue(storageQueues.wakeups) : memoryWakeQueue((message) => engine.wake(message), log))
  const model = once(() => createModel(settings, app))
  // Sign-in flows live beside the threads, out of the storage gateway's reach.
  const channel = createBotChannel({ settings, credential: app, storage: threadStorage, log })

  const parts = { agent, threadStorage, dataStorage, queue, channel, model, log }
  const engine: Engine = createEngine({
    ...parts,
    leaseSeconds: settings.turnLeaseSeconds,
    journalRetentionDays: settings.journalRetentionDays,
    threadRetentionDays: settings.threadRetentionDays,
    modelName: settings.modelName,
    contextTokens: settings.modelContextTokens,
    startedAt: performance.timeOrigin,
    requestsRoute: !options.servesRequests ? undefined : settings.auth ? 'signedIn' : 'local',
  })
  const writeUsage = (): Promise<void> =>
    engine.controls.flush().catch((error: unknown) => log('warn', 'usage.unwritten', describeError(error)))
  // An instance with nothing to write makes no request. One that is killed loses what it has counted since.
  setInterval(() => void writeUsage(), FLUSH_MS).unref()
  const identity = settings.auth && createIdentity(settings.auth)
  return {
    ...parts,
    settings,
    storageQueues,
    engine,
    identity,
    writeUsage,
    dispatch: dispatchFor(agent),
    credential: () => app,
  }
}

function createIdentity(auth: AuthSettings): Identity {
  const issuer = once(async () => (await import('../http/access/open-id')).openIdIssuer(auth))
  return { verify: async (token) => (await issuer()).verify(token) }
}

function dispatchFor(agent: Agent): BotApp['dispatch'] {
  const load = once<{ dispatch(inbound: Inbound, agent: Agent): Promise<Acknowledgement> }>(() =>
    agent.hosted ? import('../frontends/agents-sdk/activities/dispatch') : import('../frontends/bot/incoming/dispatch'),
  )
  return async (inbound) => (await load()).dispatch(inbound, agent)
}
