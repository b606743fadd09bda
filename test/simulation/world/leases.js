// A lease ends only when it runs out, its thread is erased, or its holder gives it up. This goes by which host made
// each write, and not by what the product records of a takeover.
class Leases {
  /** By thread: `{ token, until, generation, host }`. */
  #held = new Map()
  /** Leases that ran out or were erased, and whose holders have not noticed yet: `{ threadId, host }`. */
  #lapsed = []

  constructor(world) {
    this.world = world
  }

  onHead(threadId, { lease, generation, revision }, writer) {
    const { time, maxSkewMs, surprises } = this.world
    const old = this.#held.get(threadId)
    const isKept = old?.token === lease?.token
    this.#held.set(threadId, lease && { ...lease, generation, host: isKept ? old.host : writer })
    if (!old || isKept) return
    if (old.until <= time.now + maxSkewMs || old.generation !== generation) {
      this.#lapsed.push({ threadId, host: old.host })
    } else if (old.host !== writer) {
      surprises.push(`Commit ${revision} breaks the rule that a lease is taken over only once it has run out.`)
    }
  }

  /**
   * One write of a host can carry its worker's release of the lease and another's claim, which looks the same as a
   * theft. Only a worker that was robbed goes on, and then finds that its lease is lost.
   */
  onLost(threadId, host) {
    const index = this.#lapsed.findIndex((one) => one.threadId === threadId && one.host === host)
    if (index >= 0) this.#lapsed.splice(index, 1)
    else this.world.surprises.push(`A worker on ${host.name} lost a lease that had not run out.`)
  }
}

module.exports = { Leases }
