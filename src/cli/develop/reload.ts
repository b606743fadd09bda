// Loads the agent anew whenever one of its files is saved.
import { statSync } from 'node:fs'
import { dirname, relative, sep } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { packageFile } from '../project/package-files'
import { filesUnder } from '../project/source-files'

// Polling also sees an editor that saves by renaming, and works on the mounted folders that send no events.
const POLL_MS = 200

function stampOf(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false })
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : 'missing'
}

export class Reloader {
  readonly #loadedBefore = new Set(Object.keys(require.cache))
  readonly #stamps = new Map<string, string>()
  readonly #createdAt = Date.now()
  #broken = false

  constructor(private readonly modulePath: string) {}

  /** Calls `reload` after each save, until the process ends. If it throws, the last good build goes on. */
  async watch(reload: () => Promise<void>): Promise<never> {
    for (let since = this.#createdAt; ; await sleep(POLL_MS, undefined, { ref: false })) {
      const changed = this.#changed(since)
      if (changed.length === 0) continue
      since = Date.now()
      for (const file of this.#loaded()) delete require.cache[file]
      try {
        await reload()
        this.#broken = false
        console.log(`Reloaded after a change to ${changed.map((file) => relative('', file)).join(', ')}.`)
      } catch (error) {
        this.#broken = true
        console.error(`${(error as Error).message}\nThe last good build goes on.`)
      }
    }
  }

  /** The project's own modules, lazily imported ones included. */
  #loaded(): string[] {
    const isInstalled = (file: string): boolean =>
      file.includes(`${sep}node_modules${sep}`) || file.startsWith(packageFile('dist') + sep)
    return Object.keys(require.cache).filter((file) => !this.#loadedBefore.has(file) && !isInstalled(file))
  }

  /** A file that is seen for the first time counts if it was written after the last load began. */
  #changed(since: number): string[] {
    const files = new Set([this.modulePath, ...this.#stamps.keys(), ...this.#loaded(), ...this.#suspects()])
    return [...files].filter((file) => {
      const [before, now] = [this.#stamps.get(file), stampOf(file)]
      this.#stamps.set(file, now)
      return before === undefined ? Number(now.split(' ')[2]) > since : before !== now
    })
  }

  /** A file that is missing or has never loaded is in no cache, so after a failure any source file may be the cure. */
  #suspects(): string[] {
    if (!this.#broken) return []
    const root = relative('', this.modulePath).startsWith('..') ? dirname(this.modulePath) : process.cwd()
    try {
      return filesUnder(root).filter((file) => /\.([cm]?[jt]sx?|json)$/.test(file))
    } catch {
      // A folder was removed while it was read, or may not be read.
      return []
    }
  }
}
