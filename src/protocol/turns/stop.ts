// A stop is a mark on an input. Whoever holds the thread then starts nothing more for it, and ends its turn.
import { TurnkeepError } from '../../errors'
import { callsIn } from '../../record/calls'
import { threadNotFound } from '../../record/errors'
import { exists, type Head, type Input } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import type { StopCause } from '../../record/views'
import { inputsOf } from '../../record/work'
import * as forModel from '../../words/for-model'
import type { TurnDraft } from '../draft'
import { commandIn } from '../inputs/commands'
import { settle } from '../waits'
import { endTurn } from './ending'

/** After this many fragments in a row a turn is left to answer, so that the head stays small. */
const MAX_FRAGMENTS = 50

/** A turn by its number, or by the key of its input, which may still be waiting. */
type StopTarget = { turn: number } | { key: string }

/** Breaks off the work of a turn that has been stopped. */
export class TurnStoppedError extends TurnkeepError {
  override name = 'AbortError'

  constructor() {
    super('turn_stopped', 'The turn was stopped.')
  }
}

/** A commit that begins a call or a step checks this first. */
export function assertNotStopped({ head }: TurnDraft): void {
  if (head.active?.input.stop) throw new TurnStoppedError()
}

/** A hosted bot's prepared turn may have made its shared writes, so it can only finish. */
export function stoppable(head: Head): Input[] {
  return head.active?.status === 'prepared' ? head.inbox.waiting : inputsOf(head)
}

/** A turn that has finished may have left sub-agents at work. */
function stopChildren(draft: TurnDraft, turn: number): boolean {
  const calls = callsIn(draft.head, 'waiting').filter((call) => call.kind === 'child' && call.turn === turn)
  for (const call of calls) settle(draft, call.id, { kind: 'withdrawn', why: forModel.SUB_AGENT_STOPPED })
  return calls.length > 0
}

/** Gives false if that turn has finished, or there is none. */
export async function stopTurn(draft: TurnDraft, target: StopTarget, by: StopCause): Promise<boolean> {
  const { head } = draft
  const { active } = head
  if (!exists(head)) throw threadNotFound(draft.id)
  const input = stoppable(head).find((one) =>
    'key' in target ? one.key !== '' && one.key === target.key : one === active?.input && active.turn === target.turn,
  )
  if (!input) return 'turn' in target && stopChildren(draft, target.turn)
  input.stop ??= by
  // A turn that nobody holds has been handed over, and need not wait for a worker in order to end.
  if (input === active?.input && !head.work.lease) await endTurn(draft, { kind: 'stopped' })
  return true
}

/** A fragment is a message that a person typed for the agent. It is no command, no card's values and no decision. */
async function isFragment(draft: TurnDraft, input: Input<'message'>): Promise<boolean> {
  if (input.executions || input.stepsOf !== undefined || input.stop) return false
  const body = await draft.items.load(input.body)
  return body.value === undefined && !commandIn(draft.rules, input, body)
}

/** `whenBusy: 'interrupt'`: the newest message answers for all that its sender still has under way. */
export async function interruptFor(draft: TurnDraft, newest: Input): Promise<void> {
  const { head } = draft
  if (newest.kind !== 'message' || (!newest.user && head.chat.conversation?.isGroup)) return
  const own = stoppable(head)
    .filter((input) => input.kind === 'message')
    .filter((input) => input !== newest && input.user?.id === newest.user?.id)
  if (own.length === 0 || !(await isFragment(draft, newest))) return
  for (const input of own) {
    const fragments = [...(newest.fragments ?? []), ...(input.fragments ?? []), input.body]
    if (fragments.length > MAX_FRAGMENTS || !(await isFragment(draft, input))) continue
    newest.fragments = fragments
    input.fragments = undefined
    input.stop = 'interrupt'
  }
}

/** Stores the state of the channel's stream, which a stopped turn must end. Undefined means that none is open. */
export function keepStream({ head: { active } }: TurnDraft, turn: number | undefined, state: unknown): void {
  if (active && active.turn === turn) active.stream = state === undefined ? undefined : { state }
}

/** A chat on the web draws the journal, so a stopped turn keeps there the words that it has shown of an unfinished step. */
export function keepShownWords(draft: TurnDraft, turn: number | undefined, text: string): void {
  const { active, chat, parent } = draft.head
  if (active?.input.stop && active.turn === turn && !chat.address && !parent)
    addEvent(draft, turn, { type: 'text', text })
}

/** The person has pressed Stop on the turn's stream, which the channel has thereby closed. */
export function stopFromStream(draft: TurnDraft, turn: number): Promise<boolean> {
  keepStream(draft, turn, undefined)
  return stopTurn(draft, { turn }, 'user')
}
