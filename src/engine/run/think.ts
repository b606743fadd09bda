// The part of a turn that the agent decides: a handler, a hosted bot, or a step of the model.
import { ModelError } from '../../agent/model/ports'
import { messageOf, TurnkeepError } from '../../errors'
import { activeTurn } from '../../protocol/draft'
import { PausedError } from '../../protocol/hold'
import { holdForModel } from '../../protocol/holds/outages'
import { commandIn } from '../../protocol/inputs/commands'
import { LeaseLostError } from '../../protocol/lease'
import { TurnStoppedError } from '../../protocol/turns/stop'
import { isOpenTask, runsWorkflow } from '../../record/tasks'
import { StorageServiceError } from '../../storage/errors'
import { underBudget } from '../controls/budget'
import { assertNotPaused } from '../controls/in-turn'
import { promptFileBytes } from '../files/attachments'
import { takeFiles } from '../files/take-files'
import { StepUnknownError } from '../handlers/errors'
import { runHandler } from '../handlers/handler-turn'
import { runHosted } from '../handlers/hosted-turn'
import { isScreened } from '../hooks/before-turn'
import { ModelDownError } from '../model/model-health'
import { modelStep } from '../model/model-step'
import { memoryCommand } from '../people/memory'
import type { Run } from './run'
import { isStopped } from './stopping'

async function answerInput(run: Run): Promise<void> {
  const { agent } = run.services
  const body = await run.thread.items.load(activeTurn(run.thread).input.body)
  if (!activeTurn(run.thread).input.stop) await assertNotPaused(run)
  if (body.attachments && !body.messages) await takeFiles(run, body)
  const active = activeTurn(run.thread)
  const { kind, stop } = active.input
  if (stop) throw new TurnStoppedError()
  const { head } = run.thread
  if (head.schedule) return (await import('../schedules/occurrence')).runOccurrence(run, body)
  if (kind === 'say') return run.endTurn({ kind: 'said', text: body.text, card: body.card })
  if (isOpenTask(head) && runsWorkflow(head)) return (await import('../tasks/run-task')).runTask(run)
  if (agent.hosted) return runHosted(run, agent.hosted, body)
  if (kind === 'activity' || runsWorkflow(head)) return run.endTurn({ kind: 'silent' })
  const command = commandIn(run.services, active.input, body)
  const handler = command && (agent.commands?.[command.name] ?? memoryCommand(run))
  if (handler) return runHandler(run, handler, body, command.args)

  run.live.open(run.thread, active, body)
  if (agent.onMessage) return runHandler(run, agent.onMessage, body)
  const step = (): Promise<void> => underBudget(run, body, (refusal) => modelStep(run, body, refusal))
  return run.services.fileRoom.use(await promptFileBytes(run.thread), step, run.signal)
}

export async function think(run: Run): Promise<void> {
  try {
    await answerInput(run)
  } catch (error) {
    // A failure of storage or the loss of the lease is no fault of the input, so the turn is left for the next worker.
    if (error instanceof StorageServiceError) throw error
    if (run.signal.aborted && !isStopped(run)) throw new LeaseLostError()
    const failure = {
      code: error instanceof TurnkeepError ? error.code : 'handler_failed',
      detail: messageOf(error),
      durationMs: error instanceof ModelError ? error.durationMs : undefined,
      unknownStep: error instanceof StepUnknownError ? error.executionId : undefined,
    }
    if (error instanceof PausedError) await run.proceed(() => undefined)
    else if (error instanceof ModelDownError)
      await run.proceed((draft) => holdForModel(draft, error.outage, failure, error.isJournaled))
    else return run.endTurn({ kind: 'failed', ...failure, isScreened: isScreened(run) })
    // The notice of the hold may have ended the channel's stream.
    run.live.close()
  }
}
