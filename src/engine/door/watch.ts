// Follows a turn. Its stored state comes from the thread, and its live text from this instance if it runs here.
import { hasCode } from '../../errors'
import { PausedError } from '../../protocol/hold'
import { isUnderWay, withdrawInputs } from '../../protocol/inputs/inbox'
import { stateOf } from '../../protocol/turns/turn-state'
import { ThreadError, TypeNotRegisteredError } from '../../record/errors'
import { hasBegun } from '../../record/logs/recent-keys'
import { missingTypes } from '../../record/state/checkpoints'
import type { Thread } from '../../record/thread'
import { holdOf } from '../../record/work'
import { StorageServiceError } from '../../storage/errors'
import { commit, type Services } from '../services'
import { hasEnded, WAIT_MS, type Receipt, type Turn, type TurnRef } from './door'
import { readTurn } from './read'

const stillRunning = (): Error =>
  new ThreadError('turn_still_running', 'The turn is still running. Send the same request again for its answer.')
const expired = (): Error =>
  new ThreadError('answer_expired', 'This input has had its turn, and the answer is no longer kept.')

export async function* watch(services: Services, ref: TurnRef, signal?: AbortSignal): AsyncGenerator<Turn> {
  const { clock, records, liveTurns, types } = services
  const { threadId, input } = ref
  const { waits, worked } = ref as Partial<Receipt>
  const timer = new AbortController()
  const over = signal ? AbortSignal.any([signal, timer.signal]) : timer.signal
  void clock.sleep(waits ? waits.until - clock.now() : WAIT_MS, over).then(() => timer.abort())

  // A caller who waits has just committed, so its first view needs no read.
  const threads = records.watch(threadId, over, waits && records.cached(threadId))
  const nextThread = (): Promise<Thread | { error: unknown } | undefined> =>
    threads.next().then(
      ({ done, value }) => (done ? undefined : value),
      (error: unknown) => ({ error }),
    )
  let live = liveTurns.shown(threadId, input)
  let onLive = (): void => undefined
  const stopListening = liveTurns.listen(threadId, () => {
    live = liveTurns.shown(threadId, input) ?? live
    onLive()
  })

  let turn: Turn | undefined
  try {
    for (let coming = nextThread(); ;) {
      const liveChange = new Promise<'live'>((resolve) => (onLive = () => resolve('live')))
      if (turn) yield { ...turn, ...live }
      const news = await Promise.race([coming, liveChange])
      if (news === 'live') continue
      if (!news) break
      if ('error' in news) throw news.error
      try {
        turn = await readTurn(news, input, waits?.fromTurn)
        if (!turn && !waits) throw expired()
        const isBlocked = holdOf(news.head, 'missingTypes') && missingTypes(stateOf(news.head), types).length > 0
        if (!turn || hasEnded(turn) || (waits && isBlocked)) break
      } catch (error) {
        // The next poll tries again, or finds that the thread was erased.
        if (!(error instanceof StorageServiceError || hasCode(error, 'item_missing'))) throw error
      }
      coming = nextThread()
    }
  } finally {
    timer.abort()
    stopListening()
    void threads.return(undefined)
  }

  if (signal?.aborted) return
  if (!turn || !hasEnded(turn)) {
    if (!waits) throw stillRunning()
    turn = await giveUp(services, ref as Receipt)
  }
  // The platform may cut off whatever still runs once the request has been answered.
  if (waits) await worked
  yield turn
}

/** A caller who can wait no longer withdraws its input. This throws the reason, unless the turn has just ended. */
async function giveUp(services: Services, { threadId, input, waits, worked }: Receipt): Promise<Turn> {
  const { thread } = await commit(services, threadId, (draft) => withdrawInputs(draft, ({ key }) => key === input))
  const turn = await readTurn(thread, input, waits?.fromTurn)
  if (turn && hasEnded(turn)) return turn
  await worked
  const { head } = thread
  const missing = missingTypes(stateOf(head), services.types)
  const holder = head.active?.state ? `Turn ${head.active.turn}` : `Checkpoint ${head.checkpoint?.id ?? 0}`
  if (missing.length > 0) throw new TypeNotRegisteredError(holder, missing)
  if (isUnderWay(head, input)) throw stillRunning()
  const begun = await hasBegun(thread, input)
  if (services.controls.paused && !begun) throw new PausedError()
  if (head.life.erasedAt !== undefined) throw new ThreadError('thread_erased', 'The thread has been erased.')
  if (begun) throw expired()
  throw new ThreadError('turn_not_started', 'The thread was busy, so the input was withdrawn. Send it again.')
}
