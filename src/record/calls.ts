// The engine's ledger. A call stands in the head until it has settled and been reported, and then moves to the journal.
import { upgradeExecution } from './format/old-executions'
import type { Call, CallPlan, CallToReport, Head, Payload, StoredExecution, Wait } from './head'
import { addRecord, readRecords, turnsBetween } from './logs/journal'
import { API_CHANNELS, isOfChannel } from './names'
import { noteUnlinked, rootIdOf, type Draft, type Thread } from './thread'
import type { ExecutionStatus } from './views'

export const MAX_UNSETTLED = 100

export function isSettled(status: ExecutionStatus): boolean {
  return status === 'completed' || status === 'failed' || status === 'denied'
}

export function hasStatus<Status extends ExecutionStatus>(
  call: Call | undefined,
  status: Status,
): call is Call<Status> {
  return call?.status === status
}

/** The open calls of one status. */
export function callsIn<Status extends ExecutionStatus>({ ledger }: Head, status: Status): Call<Status>[] {
  return ledger.open.filter((call) => hasStatus(call, status))
}

export function openCall({ ledger }: Head, id: string | undefined): Call | undefined {
  return ledger.open.find((call) => call.id === id)
}

/** The calls that the running turn has yet to report. */
export function callsToReport({ active }: Head): CallToReport[] {
  return active?.status === 'calling' ? active.calls : []
}

/** How events and logs name a call. */
export function namesOf({ id, toolName }: StoredExecution): { executionId: string; toolName: string } {
  return { executionId: id, toolName }
}

/** The idempotency key names the act, which several calls may share. */
export function keyOf(call: Call): string {
  return (call.kind === 'tool' && call.key) || call.id
}

/** When a form expires that has no timeout. */
export const NEVER = Date.UTC(9999, 0)

/** How often approvers have changed the call's input. */
export const revisionOf = (call: CallPlan<Call['kind']>): number => call.edits?.length ?? 0

/** A call that has given up a `onceKey` can never claim it again, but an edit may lead back to that key. */
export const claimantOf = (id: string, { revision }: { revision?: number }): string =>
  revision ? `${id}.${revision}` : id

export function waitOf(call: StoredExecution | undefined): Wait | undefined {
  if (!call || call.kind === 'external') return undefined
  if (call.status === 'awaitingApproval') {
    const { expiresAt, followUp } = call.approval
    return {
      id: call.id,
      on: 'person',
      deadline: expiresAt === NEVER ? undefined : expiresAt,
      ...(followUp && { followUpAt: followUp.at }),
    }
  }
  return call.status === 'waiting' ? { id: call.id, ...call.waiting } : undefined
}

/** Whether the call waits for a person to approve it or to sign in. */
export function asksSomeone(call: Call | undefined): boolean {
  const on = waitOf(call)?.on
  return on === 'person' || on === 'signIn'
}

/** Whether the call's sub-agent has a call whose outcome is unknown. */
export const isUnsureChild = ({ kind, status, inDoubt }: Call): boolean =>
  kind === 'child' && status === 'waiting' && inDoubt === true

/** The calls that are open, and with them the unsettled executions of the public store. */
export function openExecutions({ ledger }: Head): StoredExecution[] {
  return [...ledger.open, ...(ledger.external ?? [])].sort((a, b) => a.ordinal - b.ordinal)
}

/** How many more executions and reminders the thread can take. */
export function roomLeft(head: Head): number {
  return (
    MAX_UNSETTLED - head.inbox.reminders.length - openExecutions(head).filter(({ status }) => !isSettled(status)).length
  )
}

/** An id begins with its turn, which finds it in the journal. */
export function newExecutionId({ ids }: Pick<Draft, 'ids'>, turn: number): string {
  return `${turn}-${ids.next(24)}`
}

/** Clients of the HTTP API refer to a call by its id alone, so there it names the conversation's thread too. */
function newCallId(draft: Draft, turn: number): string {
  const threadId = rootIdOf(draft)
  const isOfApi = API_CHANNELS.some((channelId) => isOfChannel(threadId, channelId))
  return isOfApi ? `${turn}-${threadId}${draft.ids.next(16)}` : newExecutionId(draft, turn)
}

export function threadOfExecution(id: string): string | undefined {
  return /^\d+-([0-9a-f]{32})[0-9a-f]{16}$/.exec(id)?.[1]
}

/** Every call begins as pending. */
export function addCall(draft: Draft, turn: number, plan: CallPlan<Call['kind']>, input: unknown): Call {
  const { head, items, now } = draft
  const kept = items.keep(input)
  const fields = { id: newCallId(draft, turn), ordinal: ++head.ledger.recorded, turn, input: kept }
  const call: Call = { ...fields, ...structuredClone(plan), status: 'pending', createdAt: now, updatedAt: now }
  head.ledger.open.push(call)
  return call
}

export function keepResult({ items }: Draft, { personal }: Call, value: unknown): Payload {
  return personal ? items.keepBriefly(value) : items.keep(value)
}

/** All that is kept of a personal call's result or error once its turn has had it. */
export const NOT_KEPT = {
  result: undefined,
  modelOutput: undefined,
  error: "What it gave was fetched with one person's sign-in, and is not kept in a shared conversation.",
}

/** Drops what a call needed only until it was reported. */
function forgetWorkings(draft: Draft, call: Call): void {
  if (call.personal) {
    const { result, modelOutput } = call as Call<'completed'>
    for (const payload of [result, modelOutput]) draft.items.discard(payload)
    noteUnlinked(draft)
    Object.assign(call, NOT_KEPT)
  }
  if (call.kind === 'step' || !call.source) return
  if ('item' in call.source) noteUnlinked(draft)
  call.source = undefined
}

/** Moves to the journal whatever has settled, unless a turn has yet to report it. */
export function retireSettled(draft: Draft): void {
  const { head } = draft
  const { ledger } = head
  const awaited = new Set([
    ...callsToReport(head).map(({ executionId }) => executionId),
    ...head.inbox.waiting.flatMap(({ executions }) => executions ?? []),
  ])
  const stays = ({ id, status }: StoredExecution): boolean => !isSettled(status) || awaited.has(id)
  for (const execution of openExecutions(head).filter((one) => !stays(one))) {
    if (execution.kind !== 'external') forgetWorkings(draft, execution)
    addRecord(draft, execution.turn, { kind: 'execution', execution })
  }
  ledger.open = ledger.open.filter(stays)
  ledger.external = ledger.external?.some(stays) ? ledger.external.filter(stays) : undefined
}

/** The calls and external executions of these turns, open or settled, oldest first. */
export async function readExecutions(thread: Thread, first = 0, last = Infinity): Promise<StoredExecution[]> {
  const settled = await readRecords(thread, 'execution', turnsBetween(first, last))
  const open = openExecutions(thread.head).filter(({ turn }) => turn >= first && turn <= last)
  // One that was updated after it had settled is there twice, and the later counts.
  const byId = new Map(
    [...settled.map(({ data }) => upgradeExecution(data.execution)), ...open].map((one) => [one.id, one]),
  )
  return [...byId.values()].sort((a, b) => a.turn - b.turn || a.ordinal - b.ordinal)
}

export async function findExecution(thread: Thread, id: string): Promise<StoredExecution | undefined> {
  const [turn, isIt] = [parseInt(id, 10), (one: StoredExecution): boolean => one.id === id]
  return openExecutions(thread.head).find(isIt) ?? (await readExecutions(thread, turn, turn)).find(isIt)
}

export async function readCalls(thread: Thread, first?: number, last?: number): Promise<Call[]> {
  return (await readExecutions(thread, first, last)).filter((one) => one.kind !== 'external')
}

export async function findCall(thread: Thread, id: string): Promise<Call | undefined> {
  const found = await findExecution(thread, id)
  return found?.kind === 'external' ? undefined : found
}
