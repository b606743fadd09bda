import type { Services } from './services'
import { wakeMarked } from './wake-ups'

/** What the timer does each minute. */
export async function tick(services: Services, signal?: AbortSignal): Promise<void> {
  if (services.agent.schedules) await (await import('./schedules/mend')).mendSchedules(services)
  const threads = await wakeMarked(services, signal)
  if (threads > 0) services.log('warn', 'wakeup.resent', { threads })
}
