import { once } from 'node:events'
import { Agent, createServer, request as httpRequest, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import {
  cosmosRefusal,
  emptyPage,
  errorAnswer,
  forwardedHeaders,
  kindOf,
  type Answer,
  type ProxiedRequest,
  type RequestKind,
  type Service,
} from './proxied-request'

export type Match = RequestKind | ((request: ProxiedRequest) => boolean)

export type Fault =
  /** Answers with this status (429, 449, 503, 403…) and does not pass the request on. */
  | { status: number; retryAfterMs?: number }
  | { emptyPage: true }
  /** Cuts the connection without passing the request on. */
  | { loseRequest: true }
  /** Lets the service act, runs `meanwhile`, then cuts the connection. */
  | { loseAnswer: true; meanwhile?: () => Promise<unknown> }
  /** Holds the request until `before` resolves, then passes it on. */
  | { before: (request: ProxiedRequest) => Promise<unknown> }

const noCounts = () => ({ read: 0, write: 0, delete: 0, list: 0, other: 0, total: 0, bytesUp: 0, bytesDown: 0 })

/**
 * Stands between an SDK and a loopback emulator. For Cosmos use `proxy.url` as the endpoint; for Azurite use
 * `azuriteConnectionString({ ...azurite, blobPort: proxy.port })`.
 */
export async function startFaultProxy(options: { service: Service; port: number; latencyMs?: number }) {
  const proxy = new FaultProxy(options.service, options.port)
  proxy.latencyMs = options.latencyMs ?? 0
  await proxy.restore()
  return proxy
}

export class FaultProxy {
  port = 0
  /** Added to every request. */
  latencyMs = 0
  /** Requests by kind, and the bytes of their bodies, since the last `reset()`. */
  counts = noCounts()
  /** Called with every request. */
  onRequest?: (request: ProxiedRequest) => void

  #rules: { match: Match; fault: Fault; times: number }[] = []
  readonly #service: Service
  readonly #targetPort: number
  readonly #agent = new Agent({ keepAlive: true })
  readonly #server = createServer({ keepAliveTimeout: 600_000 }, (incoming, outgoing) => {
    this.#serve(incoming, outgoing).catch(() => outgoing.destroy())
  })

  constructor(service: Service, targetPort: number) {
    this.#service = service
    this.#targetPort = targetPort
  }

  get url() {
    return `http://127.0.0.1:${this.port}`
  }

  /** Applies a fault to the next `times` requests that match. The returned rule's `times` counts down. */
  inject(match: Match, fault: Fault, times = 1) {
    const rule = { match, fault, times }
    this.#rules.push(rule)
    return rule
  }

  /** Holds the next `count` matching requests until `release()`. `reached` resolves once all of them are held. */
  barrier(match: Match, count = 1) {
    let release: () => void
    let full: () => void
    let held = 0
    const released = new Promise<void>((resolve) => (release = resolve))
    const reached = new Promise<void>((resolve) => (full = resolve))
    const before = () => {
      if (++held === count) full()
      return released
    }
    this.inject(match, { before }, count)
    return { reached, release }
  }

  /** Forgets faults and counts. */
  reset() {
    this.#rules = []
    this.counts = noCounts()
  }

  /** Cuts every connection and refuses new ones until `restore()`. */
  async outage() {
    const closed = new Promise((resolve) => this.#server.close(resolve))
    this.#server.closeAllConnections()
    await closed
  }

  async restore() {
    if (this.#server.listening) return
    await once(this.#server.listen(this.port, '127.0.0.1'), 'listening')
    this.port = (this.#server.address() as AddressInfo).port
  }

  async stop() {
    await this.outage()
    this.#agent.destroy()
  }

  async #serve(incoming: IncomingMessage, outgoing: ServerResponse) {
    const { method, url, headers } = incoming
    const request = { kind: kindOf(this.#service, incoming), method, url, headers, body: await bodyOf(incoming) }
    const { counts } = this
    counts[request.kind]++
    counts.total++
    counts.bytesUp += request.body.length
    this.onRequest?.(request)
    const fault = this.#takeFault(request)
    if (this.latencyMs > 0) await sleep(this.latencyMs)
    const answer = await this.#answer(request, fault)
    if (!answer) return outgoing.destroy()
    counts.bytesDown += Buffer.byteLength(answer.body)
    outgoing.writeHead(answer.status, answer.headers).end(answer.body)
  }

  #takeFault(request: ProxiedRequest) {
    const rule = this.#rules.find(
      ({ match, times }) => times > 0 && (typeof match === 'string' ? match === request.kind : match(request)),
    )
    if (rule) rule.times--
    return rule?.fault
  }

  async #answer(request: ProxiedRequest, fault?: Fault): Promise<Answer | undefined> {
    if (!fault) return this.#forward(request)
    if ('status' in fault) return errorAnswer(this.#service, fault.status, fault.retryAfterMs)
    if ('emptyPage' in fault) return emptyPage(this.#service, request)
    if ('before' in fault) return fault.before(request).then(() => this.#forward(request))
    if ('loseAnswer' in fault) await this.#forward(request).then(() => fault.meanwhile?.())
    return undefined
  }

  async #forward(request: ProxiedRequest): Promise<Answer> {
    const refusal = this.#service === 'cosmos' && cosmosRefusal(request)
    if (refusal) return refusal
    const target = { host: '127.0.0.1', port: this.#targetPort, agent: this.#agent }
    const upstream = httpRequest({
      ...target,
      method: request.method,
      path: request.url,
      headers: forwardedHeaders(request),
    })
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      upstream.on('response', resolve).on('error', reject).end(request.body)
    })
    return { status: response.statusCode, headers: response.headers, body: await bodyOf(response) }
  }
}

async function bodyOf(message: IncomingMessage) {
  return Buffer.concat(await message.toArray())
}
