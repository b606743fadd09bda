import { TurnkeepError } from '../errors'

/** Another worker has taken the thread over, or it was erased. */
export class LeaseLostError extends TurnkeepError {
  override name = 'LeaseLostError'

  constructor() {
    super('lease_lost', 'This worker no longer holds the thread.')
  }
}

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
