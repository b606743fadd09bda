import { TurnkeepError } from '../../errors'

/** `turn.step()` was interrupted or timed out, so its side effect may or may not have happened. */
export class StepUnknownError extends TurnkeepError {
  override name = 'StepUnknownError'

  constructor(
    step: string,
    readonly executionId: string,
  ) {
    super('step_outcome_unknown', `Step "${step}" may or may not have taken effect. An operator can resolve it.`)
  }
}
