import type { Agent } from '../agent/agent'
import { checkServe } from '../agent/define-agent'
import { TurnkeepError } from '../errors'
import type { Site } from '../http/site'
import { once } from '../once'
import type { StorageV2 } from '../storage/contract'
import { assertRequiredSettings, registeredProblems, reportOptions } from './agent-options'
import { handleOf, type AppHandle } from './handle'
import { httpFunctions, routesOf, type HttpFunction, type RouteName } from './http-functions'
import { queues, storageConnection } from './resources'
import type { Runtime, RuntimeOptions } from './runtime'
import { cleanupSchedule, readSettings, SettingsError, type Settings } from './settings'
import { beforeSigterm, withinGrace } from './shutdown'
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

let registered: { agent: Agent; storages: RuntimeOptions } | undefined
let handle: AppHandle
let outlasting: RuntimeOptions = {}

/** What `registerFunctions` was given, once it has been called. */
export const registration = (): typeof registered => registered

/** For the local host, which loads build after build into one process. Each gets these parts, unless it has its own. */
export function expectNewBuild(parts: RuntimeOptions): void {
  registered = undefined
  outlasting = parts
  Object.assign(registeredProblems, { faults: [], warnings: [] })
}

/** Registers Turnkeep's HTTP, queue and timer functions with the Azure Functions runtime. Call it once, at start-up. */
export function registerFunctions(agent: Agent, { omit = [], ...storages }: RegisterOptions = {}): AppHandle {
  const chosen = chooseFunctions([...omit, ...unwantedBy(agent)])
  if (registered) {
    const detail = 'registerFunctions was called twice, and an app has one agent. Give the others to it as "agents".'
    registeredProblems.faults.push(detail)
    log('error', 'register.repeated', { detail })
    return handle
  }
  reportOptions(agent)
  registered = { agent, storages }

  const settings = checkedSettings(agent)
  const sound = settings instanceof SettingsError ? undefined : settings
  // Only someone who signs in can be told apart from the others who were asked.
  const served = chosen.filter(({ name }) => name !== 'requests' || sound?.auth || sound?.local)
  const servesRequests = served.some(({ name }) => name === 'requests')
  let started: Runtime | undefined
  const runtime = once(async (): Promise<Runtime> => {
    if (settings instanceof SettingsError) throw settings
    return (started = (await import('./runtime')).createRuntime(agent, settings, {
      ...outlasting,
      ...storages,
      servesRequests,
    }))
  })
  agent.hosted?.connect?.(runtime)
  handle = handleOf(runtime)

  const { traced, flush } = createTelemetry(sound)
  const site: Site = {
    functions: served.map(({ name }) => name),
    auth: sound?.auth,
    routeGroups: () => Promise.all(served.map(routesOf)),
  }

  // Loaded here, so that importing the package for its other exports costs nothing.
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { app } = require('@azure/functions') as typeof import('@azure/functions')
  app.setup({ enableHttpStream: true })
  const finish = (): Promise<void> => withinGrace([started?.writeUsage(), flush?.()])
  app.hook.appTerminate(finish)
  if (sound && !sound.local) beforeSigterm(finish)
  for (const target of served) {
    // With a setting at fault the keys stay, and those who have one get only the error.
    const keyed = target.key === 'always' || (target.key === 'unlessSignIn' && !site.auth)
    const handler = once(async () => (await import('./triggers/http')).httpHandler(target, { keyed, runtime, site }))
    app.http(target.name, {
      route: target.route,
      methods: target.methods,
      authLevel: keyed ? 'function' : 'anonymous',
      handler: traced((request, context) => withInvocation(context, async () => (await handler())(request))),
    })
  }
  app.storageQueue('turnWorker', {
    queueName: queues.wakeups,
    connection: storageConnection,
    handler: traced((message, context) =>
      withInvocation(context, async () => (await import('./triggers/turn-worker')).handle(message, await runtime())),
    ),
  })
  app.timer('turnkeepTick', {
    schedule: '0 * * * * *',
    // A missed run needs no making up, and keeping track would cost storage requests each minute.
    useMonitor: false,
    handler: traced((_timer, context) =>
      withInvocation(context, async () => (await import('./triggers/tick')).handle(await runtime())),
    ),
  })
  app.timer('journalCleanup', {
    schedule: cleanupSchedule(),
    handler: traced((_timer, context) =>
      withInvocation(context, async () => (await import('./triggers/journal-cleanup')).handle(await runtime())),
    ),
  })
  return handle
}

/** The functions that are served only for an option which this agent lacks. */
export function unwantedBy(agent: Agent): RouteName[] {
  checkServe(agent)
  const { serve = [], workflows = {} } = agent
  const unserved = (['a2a', 'mcp'] as const).filter((protocol) => !serve.includes(protocol))
  return serve.length + Object.keys(workflows).length > 0 ? unserved : [...unserved, 'tasks']
}

function chooseFunctions(omit: readonly RouteName[]): HttpFunction[] {
  const names = httpFunctions.map(({ name }) => name)
  // A misspelt name would leave open a route that was meant to be closed.
  const unknown = omit.find((name) => !names.includes(name))
  if (unknown !== undefined) {
    throw new TurnkeepError('invalid_agent', `Cannot omit "${unknown}". The routes are: ${names.join(', ')}.`)
  }
  return httpFunctions.filter(({ name }) => !omit.includes(name) && !(name === 'a2aCard' && omit.includes('a2a')))
}

/** Throwing at start-up would leave a deployment with no functions and no explanation. */
function checkedSettings(agent: Agent): Settings | SettingsError {
  try {
    const settings = readSettings()
    assertRequiredSettings(agent, settings)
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
