import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import type { TriggerMetadata } from '@azure/functions'
import type { Agent } from '../../agent/agent'
import { isAgent } from '../../agent/define-agent'
import { assertRequiredSettings } from '../../functions/agent-options'
import { createCredential } from '../../functions/clients/credential'
import { StorageQueue } from '../../functions/clients/storage-queue'
import { memoryWakeQueue } from '../../functions/clients/wake-queue'
import { registerExportedAgent } from '../../functions/exported-agent'
import { expectNewBuild, registration } from '../../functions/register'
import { queues } from '../../functions/resources'
import { readSettings, type Settings } from '../../functions/settings'
import { log } from '../../functions/telemetry/log'
import { MemoryStorage } from '../../storage/memory-storage'
import { asAgent, loadModule } from '../project/agent-module'
import { listen, loopback } from '../project/ports'
import { serveRequest, type HttpListenerOptions } from './http-listener'
import { Invoker } from './invoker'
import { QueueListener } from './queue-listener'
import { readQueueOptions } from './queue-options'
import { openRegistry, type RegisteredFunction, type Registry } from './registry'
import { runTimer } from './timer-listener'

const graceMs = 2000

/** The platform's own setting for turning one function off. */
const isEnabled = ({ name }: RegisteredFunction): boolean =>
  !/^(true|1)$/i.test(process.env[`AzureWebJobs.${name}.Disabled`]?.trim() ?? '')

interface StartOptions {
  load?(path: string): Promise<unknown>
  /** Throws to refuse a build that has loaded. */
  check?(): Promise<void>
}

/** Runs the functions that an app registers with `@azure/functions`: HTTP, queue and timer. */
export class LocalHost {
  readonly #server = createServer()
  readonly #invoker = new Invoker()
  readonly #stopping = new AbortController()
  readonly #queueListeners = new Map<string, QueueListener>()
  readonly #polling: Promise<void>[] = []
  readonly #functions: RegisteredFunction[] = []
  /** What the memory provider holds, which must outlast a build. */
  readonly #memory = {
    threadStorage: new MemoryStorage(),
    dataStorage: new MemoryStorage(),
    queue: memoryWakeQueue((message) => this.#dequeued(queues.wakeups, message), log),
  }
  #timers = new AbortController()
  #registry?: Registry
  #serve?: (options: HttpListenerOptions) => void
  port = 0
  /** Unknown when the module is a Functions app. */
  agent?: Agent

  get url(): string {
    return `http://${loopback}:${this.port}`
  }

  /** Takes the port before anything slow is started. Requests wait until `start` has finished. */
  async claimPort(port: number): Promise<void> {
    const ready = new Promise<HttpListenerOptions>((resolve) => (this.#serve = resolve))
    this.#server.on('request', (incoming, outgoing) => {
      ready.then((options) => serveRequest(incoming, outgoing, options)).catch(() => outgoing.destroy())
    })
    // Longer than clients keep a connection idle, so that none is closed just as it is reused.
    this.#server.keepAliveTimeout = 65_000
    this.port = await listen(this.#server, port)
  }

  /**
   * The module exports an agent, or calls `registerFunctions`. It may register functions of its own as well.
   * Called again, it serves a new build from then on. If that throws, the earlier build goes on.
   */
  async start(modulePath: string, { load = loadModule, check }: StartOptions = {}): Promise<void> {
    const settings = readSettings()
    const inMemory = settings.storageProvider === 'memory'
    const registry = openRegistry()
    const { functions } = registry
    expectNewBuild(inMemory ? this.#memory : {})
    const exported = await load(modulePath)
    const registeredItself = functions.some(({ name }) => name === 'turnWorker')
    const exportsAgent = functions.length === 0 || (isAgent(exported) && !registeredItself)
    const agent = exportsAgent ? asAgent(exported, modulePath) : undefined
    if (agent) registerExportedAgent(agent, [...functions])
    assertRequiredSettings(registration()?.agent ?? {}, settings)
    await check?.()
    await registry.runHooks('appStart')

    const earlier = this.#registry
    this.#registry = registry
    this.agent = agent
    this.#functions.splice(0, Infinity, ...functions.filter(isEnabled))
    this.#timers.abort()
    this.#timers = new AbortController()
    for (const target of this.#functions) {
      const { type, queueName = '' } = target.trigger
      if (type === 'timerTrigger') void runTimer(target, this.#invoker, this.#timers.signal)
      // The memory provider's wake-ups never leave the process.
      if (type === 'queueTrigger' && !inMemory) await this.#listenToQueue(queueName, settings)
    }
    this.#serve?.({
      functions: this.#functions,
      invoker: this.#invoker,
      botIsAuthenticated: settings.botAppId !== undefined,
    })
    await earlier?.runHooks('appTerminate')
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    this.#timers.abort()
    this.#server.close()
    // A receive that is under way locks its messages, so they too must be finished or given back.
    await Promise.race([Promise.all(this.#polling), sleep(graceMs, undefined, { ref: false })])
    await this.#invoker.settle(graceMs)
    await Promise.all([...this.#queueListeners.values()].map((listener) => listener.release()))
    await this.#registry?.runHooks('appTerminate')
    this.#server.closeAllConnections()
  }

  /** A message goes to the newest build, whichever sent it. */
  async #dequeued(queueName: string, message: unknown, metadata?: TriggerMetadata): Promise<void> {
    const target = this.#functions.find(({ trigger }) => trigger.queueName === queueName)
    if (!target) throw new Error(`No function takes the messages of "${queueName}".`)
    await this.#invoker.invoke(target, message, metadata)
  }

  async #listenToQueue(queueName: string, settings: Settings): Promise<void> {
    if (this.#queueListeners.has(queueName)) return
    const credential = createCredential(settings, settings.storageAccount.clientId)
    const listener = new QueueListener({
      ...(await readQueueOptions()),
      queue: new StorageQueue(queueName, settings.storageAccount, credential),
      poison: new StorageQueue(`${queueName}-poison`, settings.storageAccount, credential),
      invoke: (message, metadata) => this.#dequeued(queueName, message, metadata),
    })
    this.#queueListeners.set(queueName, listener)
    this.#polling.push(listener.run(this.#stopping.signal))
  }
}
