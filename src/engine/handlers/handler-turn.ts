// A turn that the user's own function decides: a command, or `onMessage`.
import type { Handler, OutgoingFile, Turn } from '../../agent/agent'
import { TurnkeepError } from '../../errors'
import { activeTurn, inOrder } from '../../protocol/draft'
import { leaveToOtherBuild } from '../../protocol/holds/builds'
import { fileReply, keepFiles, type FileToSend } from '../../protocol/replies/sent-files'
import { endTurn } from '../../protocol/turns/ending'
import { TurnStoppedError } from '../../protocol/turns/stop'
import type { EncodedState, InputBody, Reply } from '../../record/head'
import { readHistory } from '../../record/logs/history'
import { encodeState } from '../../record/state/checkpoints'
import { attachmentsOf } from '../files/attachments'
import { inheritedFiles } from '../files/inherited-files'
import { checkFile, isOutgoingFile } from '../files/sent-files'
import { replyOf } from '../replies/given-replies'
import type { Run } from '../run/run'
import { isStopped, untilStopped } from '../run/stopping'
import { loadState, turnContext } from '../run/turn-context'
import { TIMED_OUT, within } from '../time-limit'
import { Steps } from './steps'

const HANDLER_MS = 20 * 60_000

interface Handled<T> {
  value: T
  replies: Reply[]
  /** The files that those replies name. */
  files: FileToSend[]
  /** Absent if the handler left the state as it was. */
  state: EncodedState | undefined
  clearsHistory: boolean
}

/** Runs a handler on the state that the turn began with. Gives nothing if it has handed the turn over. */
export async function handle<T>(
  run: Run,
  body: InputBody,
  handler: (turn: Turn, replies: Reply[], steps: Steps) => T,
): Promise<Handled<Awaited<T>> | undefined> {
  const { thread, services } = run
  const steps = new Steps(run)
  const replies: Reply[] = []
  const files: FileToSend[] = []
  const fileIn = (given: OutgoingFile): Reply => {
    const file = checkFile(given, files)
    files.push(file)
    return fileReply(thread.id, activeTurn(thread).turn, file)
  }
  let clearsHistory = false
  const turn: Turn = {
    ...turnContext(run, activeTurn(thread).input.user),
    ...{ text: body.text, args: '', value: body.value, verb: body.verb, quotes: body.quotes ?? [] },
    attachments: [...attachmentsOf(thread.items, activeTurn(thread).input, body), ...(await inheritedFiles(run))],
    state: await loadState(thread, services.types),
    reply: (reply) => void (reply !== '' && replies.push(isOutgoingFile(reply) ? fileIn(reply) : replyOf(reply))),
    step: (name, effect, options) => steps.step(name, effect, options),
    history: () => readHistory(thread),
    clearHistory: () => void (clearsHistory = true),
  }
  const before = encodeState(turn.state, services.types).text

  const handling = (async () => ({ value: await handler(turn, replies, steps) }))()
  const ended = await within(
    services.clock,
    HANDLER_MS,
    Promise.allSettled([untilStopped(run, Promise.race([handling, steps.interrupted]))]),
  )
  const { handsOver, awaitsBuild } = await steps.close()
  if (isStopped(run)) throw new TurnStoppedError()
  if (handsOver) return void (await run.handOver(awaitsBuild ? leaveToOtherBuild : undefined))
  if (ended === TIMED_OUT) throw new TurnkeepError('handler_timeout', 'The handler did not finish within 20 minutes.')

  const { value } = await handling
  const state = encodeState(turn.state, services.types)
  return {
    value,
    replies: [...replies],
    files: [...files],
    state: state.text === before ? undefined : state,
    clearsHistory,
  }
}

/** A command has `args`. Its exchange is left out of the history, which is the model's. */
export async function runHandler(run: Run, handler: Handler, body: InputBody, args?: string): Promise<void> {
  const handled = await handle(run, body, (turn) => handler(Object.assign(turn, { args: args ?? '' })))
  if (!handled) return
  const { replies, files, state, clearsHistory } = handled
  const history = clearsHistory ? 'cleared' : args === undefined ? 'extended' : 'unchanged'
  await run.proceed(
    inOrder(
      (draft) => keepFiles(draft, files),
      (draft) => endTurn(draft, { kind: 'handled', replies, state, history }),
    ),
  )
}
