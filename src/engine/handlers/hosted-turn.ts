// A turn of a bot written for another SDK. What it shares with other threads cannot be in this thread's commit, so
// its outcome is stored as prepared, the shared writes are made once, and only then does the turn finish.
import type { HostedBot } from '../../agent/agent'
import { TurnkeepError } from '../../errors'
import { activeTurn } from '../../protocol/draft'
import { failWithUnknownWrites, prepareTurn, recordConflict } from '../../protocol/turns/shared-writes'
import type { InputBody, TurnResult } from '../../record/head'
import { jittered } from '../../record/ports'
import { toJson } from '../../record/state/savable'
import { provisionalId } from '../replies/delivery'
import type { Run } from '../run/run'
import { handle } from './handler-turn'

const MAX_CONFLICTS = 50

async function prepare(run: Run, bot: HostedBot, body: InputBody): Promise<void> {
  const { turn: number } = activeTurn(run.thread)
  const { address } = run.thread.head.chat
  const handled = await handle(run, body, (turn, replies) => {
    const send = (activity: object, { target }: { target?: string } = {}): string => {
      const id = provisionalId(number, replies.length)
      const json = toJson(activity, 'the activity') as object
      replies.push({ kind: 'activity', activity: json, ...(target === undefined ? { id } : { target }) })
      return target ?? id
    }
    return bot.run(Object.assign(turn, { body, address, send }))
  })
  if (!handled) return
  const { result, shared } = handled.value
  const outcome: TurnResult = { replies: handled.replies, result }
  if (shared === undefined) return run.endTurn({ kind: 'hosted', ...outcome, state: handled.state })
  await run.save((draft) => prepareTurn(draft, { ...outcome, shared }, handled.state))
}

export async function runHosted(run: Run, bot: HostedBot, body: InputBody): Promise<void> {
  const { clock, ids, dataStorage: storage } = run.services
  const { turn, status } = activeTurn(run.thread)
  if (status !== 'prepared') await prepare(run, bot, body)
  const { active } = run.thread.head
  if (active?.turn !== turn || active.status !== 'prepared') return

  const { id, outcome, state } = active.prepared
  const { shared, ...result } = await run.thread.items.load(outcome)
  const applied = await bot.apply(shared, { id, storage })
  if (applied === 'applied') return run.endTurn({ kind: 'hosted', ...result, stored: state })
  // If this worker prepared the turn itself, nobody has tried before it, and its writes simply came too late.
  if (applied === 'unrecognised' && status === 'prepared') return run.proceed(failWithUnknownWrites)
  const { conflicts = 0 } = active
  if (conflicts >= MAX_CONFLICTS) {
    throw new TurnkeepError('shared_state_contended', `Other conversations changed its state ${MAX_CONFLICTS} times.`)
  }
  await clock.sleep(jittered(ids, Math.min(10 * 2 ** conflicts, 500)), run.signal)
  await run.proceed((draft) => recordConflict(draft, conflicts + 1))
}
