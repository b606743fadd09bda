// A stopped turn ends once none of its calls is in flight. What has not run never will, and the person is told what has.
import { asksSomeone, hasStatus } from '../../record/calls'
import { UnsavableValueError } from '../../record/errors'
import type { ActiveTurn, Call, Input } from '../../record/head'
import type { DatedMessage } from '../../record/logs/history'
import { holdOf } from '../../record/work'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { reportCalls } from '../calls/call-reports'
import { isInDoubt, isOfActiveTurn, ownCallsOfTurn } from '../calls/ledger'
import type { TurnDraft } from '../draft'
import { commandIn } from '../inputs/commands'
import { settle } from '../waits'
import type { Closing } from './outcome'
import { turnMessages } from './prompt'
import { effectsToTell } from './tell-effects'

/** `beforeTurn` may have refused the message. So it is left out, or goes on to the message that interrupted it. */
function withoutMessage(
  { head }: TurnDraft,
  { stop, user, body, files, unscreened = [] }: Input<'message'>,
): DatedMessage[] {
  const next = head.inbox.waiting
    .filter((one) => one.kind === 'message')
    .find((one) => one.user?.id === user?.id && (one.fragments || one.stop === 'interrupt'))
  if (stop !== 'interrupt' || !next) return [{ data: forModel.turnLeftOut('was stopped', []) }]
  next.unscreened = [...unscreened, { body, files }]
  return []
}

async function historyOf(
  draft: TurnDraft,
  active: ActiveTurn,
  withdrawn: Call[],
  isScreened: boolean,
): Promise<DatedMessage[]> {
  const { input } = active
  if (draft.rules.hosted || input.kind === 'say' || input.kind === 'activity') return []
  if (commandIn(draft.rules, input, await draft.items.load(input.body))) return []
  const isNew = input.kind === 'message' && !input.executions && active.modelSteps === 0
  if (draft.rules.hasBeforeTurn && isNew && !isScreened) return withoutMessage(draft, input)
  try {
    await reportCalls(draft, active)
  } catch (error) {
    // A stopped turn has no other way to end.
    if (!(error instanceof UnsavableValueError)) throw error
    return [{ data: forModel.turnLeftOut('was stopped', await ownCallsOfTurn(draft, active)) }]
  }
  const notRun = withdrawn.filter((call) => !isInDoubt(call))
  const notice = forModel.turnStopped(input.stop === 'interrupt', notRun, withdrawn.filter(isInDoubt))
  return [...(await turnMessages(draft, active)), { data: notice }]
}

export async function closeStopped(draft: TurnDraft, active: ActiveTurn, isScreened = false): Promise<Closing> {
  const { stop, executions: news = [] } = active.input
  const executions = await ownCallsOfTurn(draft, active)
  // A sub-agent itself tells of whatever it had begun. What the model has heard of, it can tell in its next answer.
  const isToldByOthers = (call: Call): boolean =>
    (call.kind === 'child' && !call.answered) ||
    (stop === 'interrupt' && !news.includes(call.id) && !isOfActiveTurn(draft.head, call))
  const effects = effectsToTell(executions, news).filter(({ call }) => !isToldByOthers(call))
  const text = forPeople.stopped(effects)
  // Cards are sent when their turn ends, so nobody has seen these. A file is what a finished call has made.
  const cards = await Promise.all(active.cards.map(({ reply }) => draft.items.load(reply)))
  active.cards = active.cards.filter(({ stands }, index) => stands ?? cards[index]?.kind === 'file')
  const withdrawn = executions.filter((one) => asksSomeone(one) || (one.kind === 'child' && hasStatus(one, 'waiting')))
  for (const { id, kind } of withdrawn) {
    const why = kind === 'child' ? forModel.SUB_AGENT_STOPPED : forModel.CALL_STOPPED
    settle(draft, id, { kind: 'withdrawn', why, untold: true })
  }

  // A person who stopped a turn need not be told just that. But an open stream needs a message to end it, and so does
  // the promise of a delayed answer.
  const isPromised = holdOf(draft.head, 'model')?.notified && stop === 'user'
  const speaks = effects.length > 0 || active.stream !== undefined || isPromised || stop === 'operator'
  const messages = await historyOf(draft, active, withdrawn, isScreened)
  return { replies: speaks ? [{ kind: 'text', text }] : [], messages }
}
