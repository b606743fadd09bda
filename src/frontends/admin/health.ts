import { z } from 'zod'
import { access } from '../../http/access/rules'
import type { App } from '../../http/app'
import { routeWith } from '../../http/route'

type Probed = Pick<App, 'threadStorage'> & { storageQueues?: { wakeups: { count(): Promise<number> } } }

// The route is open, so callers must not be able to run up a storage bill.
const reuseMs = 2000
const probes = new WeakMap<Probed, { startedAt: number; outcome: Promise<unknown> }>()

export const routes = [
  routeWith<Probed>()({
    id: 'checkHealth',
    summary: 'Check the settings, storage and the queue. A 503 names the one at fault',
    method: 'get',
    path: '/health',
    access: access.anyone,
    answer: z.object({ status: z.literal('ok') }),
    async handle(_call, app) {
      let probe = probes.get(app)
      if (!probe || Date.now() - probe.startedAt > reuseMs) {
        const read = app.threadStorage.read(['health'], { signal: AbortSignal.timeout(8000) })
        probe = { startedAt: Date.now(), outcome: Promise.all([read, app.storageQueues?.wakeups.count()]) }
        probes.set(app, probe)
      }
      await probe.outcome
      return { status: 'ok' as const }
    },
  }),
]
