import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Agent } from '../../agent/agent'
import { createCredential } from '../../functions/clients/credential'
import { StorageQueue } from '../../functions/clients/storage-queue'
import { registerExportedAgent } from '../../functions/exported-agent'
import { readSettings, type Settings } from '../../functions/settings'
import { asAgent, isAgent, loadModule } from '../project/agent-module'
import { listen, loopback } from '../project/ports'
import { serveRequest, type HttpListenerOptions } from './http-listener'
import { Invoker } from './invoker'
import { QueueListener } from './queue-listener'
import { readQueueOptions } from './queue-options'
import { openRegistry, type RegisteredFunction, type Registry } from './registry'
import { runTimer } from './timer-listener'

const graceMs = 2000

/** Runs the functions that an app registers with `@azure/functions`: HTTP, queue and timer. */
export class LocalHost {
  readonly #server = createServer()
  readonly #invoker = new Invoker()
  readonly #stopping = new AbortController()
  readonly #queueListeners: QueueListener[] = []
  readonly #polling: Promise<void>[] = []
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

  /** The module exports an agent, or calls `registerFunctions`. It may register functions of its own as well. */
  async start(modulePath: string): Promise<void> {
    const registry = (this.#registry = openRegistry())
    const { functions } = registry
    const exported = await loadModule(modulePath)
    const registeredItself = functions.some(({ name }) => name === 'turnWorker')
    if (functions.length === 0 || (isAgent(exported) && !registeredItself)) {
      registerExportedAgent((this.agent = asAgent(exported, modulePath)), [...functions])
    }
    await registry.runHooks('appStart')

    const settings = readSettings()
    for (const target of functions) {
      const { type } = target.trigger
      if (type === 'timerTrigger') void runTimer(target, this.#invoker, this.#stopping.signal)
      // The memory provider's wake-ups never leave the process.
      if (type === 'queueTrigger' && settings.storageProvider !== 'memory') await this.#listenToQueue(target, settings)
    }
    this.#serve?.({ functions, invoker: this.#invoker, botIsAuthenticated: settings.botAppId !== undefined })
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    this.#server.close()
    // A receive that is under way locks its messages, so they too must be finished or given back.
    await Promise.race([Promise.all(this.#polling), sleep(graceMs, undefined, { ref: false })])
    await this.#invoker.settle(graceMs)
    await Promise.all(this.#queueListeners.map((listener) => listener.release()))
    await this.#registry?.runHooks('appTerminate')
    this.#server.closeAllConnections()
  }

  async #listenToQueue(target: RegisteredFunction, settings: Settings): Promise<void> {
    const { queueName = '' } = target.trigger
    const credential = createCredential(settings, settings.storageAccount.clientId)
    const listener = new QueueListener({
      ...(await readQueueOptions()),
      queue: new StorageQueue(queueName, settings.storageAccount, credential),
      poison: new StorageQueue(`${queueName}-poison`, settings.storageAccount, credential),
      invoke: (message, metadata) => this.#invoker.invoke(target, message, metadata),
    })
    this.#queueListeners.push(listener)
    this.#polling.push(listener.run(this.#stopping.signal))
  }
}
