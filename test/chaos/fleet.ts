import { setTimeout as sleep } from 'node:timers/promises'
import { startHost, type Host, type HostOptions } from '../support/host'

const LEASE_SECONDS = 3

/** Real host processes on one storage, and the harm that is done to them. */
export async function startFleet(size: number, options: HostOptions) {
  const start = () =>
    startHost({ ...options, settings: { ...options.settings, TURN_LEASE_SECONDS: String(LEASE_SECONDS) } })
  const hosts: Host[] = await Promise.all(Array.from({ length: size }, start))
  const anyIndex = () => Math.floor(Math.random() * size)
  const fleet = {
    kills: 0,
    pauses: 0,
    any: () => hosts[anyIndex()],
    /** Kills one and starts another, or pauses one for longer than its lease. */
    async strike() {
      const index = anyIndex()
      if (fleet.kills <= fleet.pauses) {
        fleet.kills++
        await hosts[index].kill()
        hosts[index] = await start()
      } else {
        fleet.pauses++
        hosts[index].pause()
        await sleep(LEASE_SECONDS * 1500)
        hosts[index].resume()
      }
    },
    stop: () => Promise.all(hosts.map((host) => host.kill())),
  }
  return fleet
}
