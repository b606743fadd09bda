import type { Agent } from './agent'

/** `turnkeep build` puts the hash of the bundle on `globalThis`, under the symbol of this name. */
export const BUILD_HASH = 'turnkeep.build'

/** An agent that runs from its sources is no build, and has a version only if it names one. */
export function versionOf({ version }: Agent): string | undefined {
  return version?.trim() || (Reflect.get(globalThis, Symbol.for(BUILD_HASH)) as string | undefined)
}
