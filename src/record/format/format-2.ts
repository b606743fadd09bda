// Turns a head that release 2 stored into today's. Sealed items are read as they are.
import { FORMAT, type Head } from '../head'

/** Today's head, and beside its fields those that format 2 had in their place. */
export type Format2Head = Omit<Head, 'format'>

/**
 * Each changes one part of the head in place. None may change which index entries the head wants
 * (`indexes/index-keys.ts`), because the names of the stored ones are worked out from the upgraded head.
 */
const UPGRADES: ((head: Format2Head) => void)[] = []

export function fromFormat2(head: Format2Head): Head {
  for (const upgrade of UPGRADES) upgrade(head)
  return { ...head, format: FORMAT }
}
