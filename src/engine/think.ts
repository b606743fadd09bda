// The part of a turn that the agent decides: a handler, a hosted bot, or a step of the model.
import { ModelError } from '../agent/model/ports'
import { messageOf, TurnkeepError } from '../errors'
import { activeTurn } from '../protocol/draft'
import { PausedError } from '../protocol/hold'
import { commandIn } from '../protocol/inputs/commands'
import { LeaseLostError } from '../protocol/lease'
import { failTurn } from '../protocol/turns/failure'
import { addTextEvents, finishTurn } from '../protocol/turns/finish'
import { TurnStoppedError } from '../protocol/turns/stop'
import { unlessStopped } from '../protocol/turns/stopped-turn'
import { StorageServiceError } from '../storage/errors'
import { assertNotPaused } from './controls/in-turn'
import { StepUnknownError } from './errors'
import { promptFileBytes } from './files/attachments'
import { takeFiles } from './files/take-files'
import { runHandler } from './handlers/handler-turn'
import { runHosted } from './handlers/hosted-turn'
import { isScreened } from './hooks/before-turn'
import { holdOrFail, ModelDownError } from './model/model-retry'
import { modelStep } from './model/model-step'
import type { Run } from './run'
import { isStopped } from './stopping'

async function dispatch(run: Run): Promise<void> {
  const { agent } = run.services
  const body = await run.thread.items.load(activeTurn(run.thread).input.body)
  if (!activeTurn(run.thread).input.stop) await assertNotPaused(run)
  if (body.attachments && !body.messages) await takeFiles(run, body)
  const active = activeTurn(run.thread)
  const { kind, stop } = active.input
  if (stop) throw new TurnStoppedError()
  if (run.thread.head.schedule) return (await import('./schedules/occurrence')).runOccurrence(run, body)
  if (kind === 'say') {
    return run.proceed(
      unlessStopped((draft) => {
        addTextEvents(draft, [body.text])
        const messages = agent.hosted ? [] : [{ data: { role: 'assistant', content: body.text } as const }]
        return finishTurn(draft, { replies: [{ kind: 'text', text: body.text }], messages })
      }),
    )
  }
  if (agent.hosted) return runHosted(run, agent.hosted, body)
  if (kind === 'activity') return run.proceed(unlessStopped((draft) => finishTurn(draft, { replies: [] })))
  const command = commandIn(run.services, active.input, body)
  const handler = command && agent.commands?.[command.name]
  if (handler) return runHandler(run, handler, body, command.args)

  run.live.open(run.thread, active, body)
  if (agent.onMessage) return runHandler(run, agent.onMessage, body)
  return run.services.fileRoom.use(await promptFileBytes(run.thread), () => modelStep(run, body), run.signal)
}

export async function think(run: Run): Promise<void> {
  try {
    await dispatch(run)
  } catch (error) {
    // These are no fault of the input, so the turn is left for the next worker.
    if (error instanceof StorageServiceError) throw error
    if (run.signal.aborted && !isStopped(run)) throw new LeaseLostError()
    if (error instanceof PausedError || error instanceof ModelDownError) {
      const hold = unlessStopped(
        (draft) => error instanceof ModelDownError && holdOrFail(draft, error),
        isScreened(run),
      )
      await run.proceed(hold)
      // The notice of the hold may have ended the channel's stream.
      return run.live.close()
    }
    const failure = {
      code: error instanceof TurnkeepError ? error.code : 'handler_failed',
      detail: messageOf(error),
      durationMs: error instanceof ModelError ? error.durationMs : undefined,
      unknownStep: error instanceof StepUnknownError ? error.executionId : undefined,
    }
    await run.proceed(unlessStopped((draft) => failTurn(draft, failure), isScreened(run)))
  }
}
