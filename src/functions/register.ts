import type { Agent } from '../agent/agent'
import type { StorageV2 } from '../storage/contract'
import { reportOptions } from './agent-options'
import { httpFunction } from './http-function'
import { once } from './once'
import { queues, storageConnection } from './resources'
import { routes, type RouteName } from './routes'
import type { Runtime } from './runtime'
import { cleanupSchedule, readSettings, SettingsError, type Settings } from './settings'
import { log, withInvocation } from './telemetry/log'
import { createTelemetry } from './telemetry/telemetry'

export type { RouteName }

export interface RegisterOptions {
  /** Where threads are kept, in place of the provider that the settings name. */
  threadStorage?: StorageV2
  /** What tools and the storage gateway read and write, in place of the provider that the settings name. */
  dataStorage?: StorageV2
  /** HTTP functions that the app should not expose. */
  omit?: readonly RouteName[]
}

/** Registers Turnkeep's HTTP, queue and timer functions with the Azure Functions runtime. Call it once, at start-up. */
export function registerFunctions(agent: Agent, { omit = [], ...storages }: RegisterOptions = {}): void {
  // A misspelt name would leave open a route that was meant to be closed.
  const names = routes.map(({ name }) => name)
  const unknown = omit.find((name) => !names.includes(name))
  if (unknown !== undefined) throw new TypeError(`Cannot omit "${unknown}". The routes are: ${names.join(', ')}.`)

  reportOptions(agent)
  const settings = checkedSettings(agent)
  const runtime = once(async (): Promise<Runtime> => {
    if (settings instanceof SettingsError) throw settings
    return (await import('./runtime')).createRuntime(agent, settings, storages)
  })
  agent.hosted?.connect?.(runtime)

  const { traced, flush } = createTelemetry(settings instanceof SettingsError ? undefined : settings)

  // Loaded here, so that importing the package for its other exports costs nothing.
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { app } = require('@azure/functions') as typeof import('@azure/functions')
  app.setup({ enableHttpStream: true })
  if (flush) app.hook.appTerminate(flush)
  for (const route of routes.filter(({ name }) => !omit.includes(name))) {
    const { methods, authLevel } = route
    app.http(route.name, { route: route.route, methods, authLevel, handler: traced(httpFunction(route, runtime)) })
  }
  app.storageQueue('turnWorker', {
    queueName: queues.wakeups,
    connection: storageConnection,
    handler: traced((message, context) =>
      withInvocation(context, async () => (await import('./triggers/turn-worker')).handle(message, await runtime())),
    ),
  })
  app.timer('journalCleanup', {
    schedule: cleanupSchedule(),
    handler: traced((_timer, context) =>
      withInvocation(context, async () => (await import('./triggers/journal-cleanup')).handle(await runtime())),
    ),
  })
}

/** Throwing at start-up would leave a deployment with no functions and no explanation. */
function checkedSettings(agent: Agent): Settings | SettingsError {
  try {
    const settings = readSettings()
    if (settings.local || settings.modelBaseUrl || agent.model || agent.onMessage || agent.hosted) return settings
    throw new SettingsError([
      { setting: 'MODEL_BASE_URL', problem: 'is needed, since the agent has no model of its own' },
    ])
  } catch (error) {
    if (!(error instanceof SettingsError)) throw error
    for (const { setting, problem } of error.problems) log('error', 'settings.invalid', { setting, problem })
    return error
  }
}
