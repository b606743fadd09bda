import { HttpProblem } from '../../http/problems'

/** An activity that is not taken. */
export class ActivityRefusal extends HttpProblem {
  override name = 'ActivityRefusal'

  constructor(status: number, code: string, message: string) {
    super(status, code, message, status === 401 ? { 'www-authenticate': 'Bearer' } : {})
  }
}

export const unknownInvoke = (): ActivityRefusal =>
  new ActivityRefusal(501, 'invoke_not_implemented', 'This agent does not handle that invoke.')
