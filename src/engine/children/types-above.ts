// A child's later turns ask the agents above it, whose state may hold a type that only a newer build knows.
import { leaveToOtherBuild, mayLeaveToOtherBuild } from '../../protocol/holds/builds'
import { retry } from '../retry'
import type { Run } from '../run/run'
import { toolsOf } from '../tools/turn-tools'

/**
 * This is asked before a model step and before calls are made. It gives true if the turn has been left to that build.
 */
export async function leavesForTypesAbove(run: Run): Promise<boolean> {
  const { parent, active } = run.thread.head
  if (!parent || active?.input.kind === 'message') return false
  const { clock } = run.services
  // The step or the call meets any other error itself.
  const lacksType = await retry({ clock, otherwise: () => undefined }, async () => (await toolsOf(run)).lacksType)
  if (!lacksType || !mayLeaveToOtherBuild(run.thread.head, clock.now())) return false
  await run.handOver(leaveToOtherBuild)
  return true
}
