// Calls each HTTP function as a stranger would, with no key and no token.
import { httpFunctions, type RouteName } from '../../functions/http-functions'
import { rootCause, type Finding } from './doctor-finding'

const TIMEOUT_MS = 60_000

/** No request has a body, so one that is wrongly let in changes nothing. */
const knocks: Record<RouteName, [method: string, path: string, isOpen?: true]> = {
  messages: ['POST', 'messages'],
  proactive: ['POST', 'proactive'],
  responses: ['GET', 'v1/models'],
  chat: ['POST', 'chat'],
  requests: ['GET', 'requests'],
  tasks: ['GET', 'tasks?limit=1'],
  a2a: ['POST', 'a2a'],
  a2aCard: ['GET', 'a2a/.well-known/agent-card.json', true],
  mcp: ['POST', 'mcp'],
  threads: ['GET', 'threads?limit=1'],
  users: ['POST', 'users/export'],
  controls: ['GET', 'controls'],
  operations: ['POST', 'operations/doctor'],
  storageGateway: ['POST', 'storage/read'],
  turnkeepDoctor: ['POST', 'turnkeep-doctor'],
  health: ['GET', 'health', true],
  console: ['GET', 'console', true],
  openApi: ['GET', 'openapi.json', true],
}

export const reasonOf = (error: unknown): string => rootCause(error).codes.at(-1) ?? (error as Error).name

/** `served` is unknown if the app would not say, and then each function that every app has is looked for. */
export async function checkFunctions(api: URL, served: string[] | undefined, isLocalHost: boolean): Promise<Finding[]> {
  const names = httpFunctions
    .map(({ name }) => name)
    .filter((name) => served?.includes(name) ?? !['requests', 'tasks', 'a2a', 'a2aCard', 'mcp'].includes(name))
  const faults = (await Promise.all(names.map((name) => faultOf(name, api, isLocalHost)))).filter(
    (fault) => fault !== undefined,
  )
  if (faults.length > 0) return faults
  const [subject, there] = ['Functions', `all ${names.length} are there`]
  return isLocalHost
    ? [{ status: 'note', subject, detail: `${there}. A local host asks for no key, so strangers were not tried.` }]
    : [{ status: 'ok', subject, detail: `${there}, and each that holds data refuses a stranger.` }]
}

async function faultOf(name: RouteName, api: URL, isLocalHost: boolean): Promise<Finding | undefined> {
  const [method, path, isOpen] = knocks[name]
  const fail = (detail: string, fix: string): Finding => ({
    status: 'FAIL',
    subject: `Function "${name}"`,
    detail,
    fix,
  })
  const answer = await fetch(new URL(path, api), {
    method,
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(reasonOf)
  if (typeof answer === 'string')
    return fail(`gave no answer (${answer}).`, 'Run this again. If it still fails, see the log.')
  await answer.body?.cancel()
  const { status } = answer
  if (status === 404 || status === 405) {
    return fail('is missing.', 'Unless the app omits it, enable it in the portal, or run "azd deploy" again.')
  }
  if (status >= 500)
    return fail(`answered ${status}.`, `Open ${api.href}health for the cause, or look for request.failed in the log.`)
  // A redirect is to a sign-in page before the app.
  const isRefused = status === 401 || status === 403 || (status >= 300 && status < 400)
  if (isOpen || isRefused || isLocalHost) return undefined
  const fix =
    name === 'messages'
      ? 'Stop the app, and set BOT_APP_ID.'
      : 'Stop the app. Look for a proxy or gateway that adds a key to each request, or for a function of your own on this route.'
  return fail(`let a stranger in (${status}).`, fix)
}
