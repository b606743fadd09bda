// Turns a head that release 2 stored into today's. Sealed items are read as they are.
import { FORMAT, type ChildCall, type Head } from '../head'

interface Format2Holds {
  work: {
    awaitsBuild?: { since: number; retryAt?: number }
    paused?: { since: number; retryAt: number; told: boolean }
    blocked?: { missingTypes: string[]; since: number; retryAt: number; told?: boolean }
  }
  active?: { leftToOtherBuildAt?: number }
}

/** Today's head, and beside its fields those that format 2 had in their place. */
export type Format2Head = Omit<Head, 'format'> & Format2Holds & { ledger: { actedBefore?: string[] } }

/** Format 2 could have several at once. Missing types come first, because the indexes list them. */
function upgradeHolds(head: Format2Head): void {
  const { awaitsBuild, paused, blocked, ...work } = head.work
  const leftAt = head.active?.leftToOtherBuildAt
  delete head.active?.leftToOtherBuildAt
  head.work = work
  if (blocked) {
    const { told: notified, ...fields } = blocked
    work.hold = { reason: 'missingTypes', ...fields, notified }
  } else if (paused) {
    work.hold = { reason: 'paused', since: paused.since, retryAt: paused.retryAt, notified: paused.told }
  } else if (leftAt !== undefined) {
    work.hold = { reason: 'unreadableValue', since: leftAt, retryAt: awaitsBuild?.retryAt ?? leftAt }
  } else if (awaitsBuild) {
    work.hold = { reason: 'otherBuild', since: awaitsBuild.since, retryAt: awaitsBuild.retryAt ?? awaitsBuild.since }
  }
}

/** Format 2 kept doubt in five places. A sub-agent did not say which of its tools was unknown, so any may have been. */
function upgradeDoubts(head: Format2Head): void {
  const { actedBefore, ...ledger } = head.ledger
  head.ledger = { ...ledger, doubts: actedBefore?.map((tool) => ({ tool })) }
  for (const { run, status, resolvedBy } of ledger.open) {
    if (!run) continue
    const old: { interrupted?: true; child?: ChildCall & { unsure?: boolean } } = run
    const wasUnknown = resolvedBy === 'operator' || resolvedBy === 'lateResult'
    if (old.child ? old.child.unsure : (old.interrupted ?? (status === 'unknown' || wasUnknown))) run.inDoubt = true
    if (old.child?.unsure) old.child.doubts = [{}]
    delete old.interrupted
    delete old.child?.unsure
  }
}

/**
 * Each changes one part of the head in place. None may change which index entries the head wants
 * (`indexes/index-keys.ts`), because the names of the stored ones are worked out from the upgraded head.
 */
const UPGRADES: ((head: Format2Head) => void)[] = [upgradeHolds, upgradeDoubts]

export function fromFormat2(head: Format2Head): Head {
  for (const upgrade of UPGRADES) upgrade(head)
  return { ...head, format: FORMAT }
}
