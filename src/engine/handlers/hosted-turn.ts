// A turn of a bot written for another SDK. What it shares with other threads cannot be in this thread's commit, so
// its outcome is stored as prepared, the shared writes are made once, and only then does the turn finish.
import type { HostedBot } from '../../agent/agent'
import { TurnkeepError } from '../../errors'
import { activeTurn, addTextEvents, finishTurn, textsOf, type TurnEnding } from '../../protocol/finish'
import type { InputBody, TurnResult } from '../../record/head'
import { addEvent } from '../../record/journal'
import { jittered } from '../../record/ports'
import { toJson } from '../../record/savable'
import { provisionalId } from '../delivery'
import type { Run } from '../run'
import type { TurnDraft } from '../services'
import { handle, keepChanged } from './handler-turn'

const MAX_CONFLICTS = 50

function finish(draft: TurnDraft, ending: TurnEnding): Promise<void> {
  addTextEvents(draft, textsOf(ending.replies))
  return finishTurn(draft, ending)
}

async function prepare(run: Run, bot: HostedBot, body: InputBody): Promise<void> {
  const { turn: number } = activeTurn(run.thread)
  const { address } = run.thread.head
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
  if (shared === undefined) {
    return run.proceed((draft) => finish(draft, { ...outcome, state: keepChanged(draft, handled.state) }))
  }
  await run.save((draft) => {
    const state = keepChanged(draft, handled.state)
    activeTurn(draft).prepared = { id: draft.ids.next(16), outcome: draft.items.keep({ ...outcome, shared }), state }
  })
}

export async function runHosted(run: Run, bot: HostedBot, body: InputBody): Promise<void> {
  const { clock, ids, dataStorage: storage } = run.services
  const { turn, prepared: before } = activeTurn(run.thread)
  if (!before) await prepare(run, bot, body)
  const { active } = run.thread.head
  if (active?.turn !== turn || !active.prepared) return

  const { id, outcome, state } = active.prepared
  const { shared, ...result } = await run.thread.items.load(outcome)
  if ((await bot.apply(shared, { id, storage })) === 'applied') {
    return run.proceed((draft) => finish(draft, { ...result, state }))
  }
  if (active.steps >= MAX_CONFLICTS) {
    throw new TurnkeepError('shared_state_contended', `Other conversations changed its state ${MAX_CONFLICTS} times.`)
  }
  await clock.sleep(jittered(ids, Math.min(10 * 2 ** active.steps, 500)), run.signal)
  await run.proceed((draft) => {
    const again = activeTurn(draft)
    again.prepared = undefined
    addEvent(draft, turn, { type: 'retry', cause: 'conflict', attempt: ++again.steps })
  })
}
