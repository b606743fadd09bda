import { TurnkeepError } from '../../errors'

/** An activity that is not taken, with the HTTP status that tells its sender so. */
export class ActivityRefusal extends TurnkeepError {
  override name = 'ActivityRefusal'

  constructor(
    readonly status: number,
    code: string,
    message: string,
  ) {
    super(code, message)
  }
}
