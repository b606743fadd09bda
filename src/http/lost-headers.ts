// On Azure, a body field or query parameter named "headers" takes the place of the request's own headers.
import { HttpProblem } from './problems'

const CAUSE = `Azure Functions drops a request's headers if it has a query parameter or a top-level body field named "headers".`

/** Served without its headers, a request would lose its idempotency key unnoticed. */
export function refuseHeadersParameter({ url }: Request): void {
  if (![...new URL(url).searchParams.keys()].some((name) => name.toLowerCase() === 'headers')) return
  throw new HttpProblem(400, 'invalid_request', `${CAUSE} Remove the parameter.`)
}

/** Every request is sent with a Host header, so one without it has lost its token too. A stranger's body stays unread. */
export function explainLostHeaders(request: Request, problem: HttpProblem): HttpProblem {
  const { status, code, message, headers, fields } = problem
  if (status !== 401 || request.headers.has('host') || request.headers.has('authorization')) return problem
  return new HttpProblem(
    status,
    code,
    `${message} This request came without its headers. ${CAUSE} Rename it.`,
    headers,
    fields,
  )
}
