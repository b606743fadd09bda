import type { User } from '../../engine/door/door'
import { endUserDoor } from '../../engine/door/end-user'
import type { UserApp } from '../app'
import { HttpProblem } from '../problems'
import { roles, type Identity, type Role } from './identity'

export interface Caller {
  /** Who signed in. The holder of a key is nobody in particular. */
  user?: User
  role?: Role
  /** For the audit: the user's id, `key:` and the function's name, or else `anonymous`. */
  actor: string
  /** A person who signed in and is no operator. Key holders, apps and operators speak for the app, and they do not. */
  isEndUser?: boolean
  /** The token was issued to a program in its own name. */
  isApp?: true
}

/** A request, as its function got it. */
export interface Arrival {
  request: Request
  /** The name of the function, if the platform has checked that function's key. */
  keyOf?: string
}

/** Who may call a route. `admit` throws for anyone else, before the body is read. */
export interface Access<Who extends Caller = Caller, Parts = unknown> {
  name: 'anyone' | 'key' | 'botService' | 'app' | Role
  admit(arrival: Arrival, app: Parts): Who | Promise<Who>
  /** The parts of the app that this caller's route gets in a narrower form. */
  narrow?(caller: Caller, app: Parts): Partial<UserApp>
}

export const bearerToken = (authorization: string | null): string | undefined =>
  /^Bearer +(\S+)$/i.exec(authorization?.trim() ?? '')?.[1]

export const unauthorized = (code: string, message: string): HttpProblem =>
  new HttpProblem(401, code, message, { 'www-authenticate': 'Bearer' })

function keyHolder({ keyOf }: Arrival): Caller {
  if (keyOf) return { actor: `key:${keyOf}` }
  throw new HttpProblem(403, 'forbidden', 'This route needs a function key, and its function asks for none.')
}

const needs: Record<Role, string> = {
  user: "this app's scope, or one of its roles",
  reader: 'the role Turnkeep.Reader or Turnkeep.Operator',
  operator: 'the role Turnkeep.Operator',
}

const atLeast = (needed: Role): Access<Caller, { identity?: Identity }> => ({
  name: needed,
  async admit(arrival, { identity }) {
    if (!identity) return keyHolder(arrival)
    const token = bearerToken(arrival.request.headers.get('authorization'))
    if (!token) throw unauthorized('missing_token', 'Sign in, and send your access token as "Authorization: Bearer".')
    const { user, role, isApp } = await identity.verify(token)
    const isEndUser = !isApp && role !== 'operator'
    if (role && roles.indexOf(role) >= roles.indexOf(needed)) return { user, role, actor: user.id, isEndUser, isApp }
    throw new HttpProblem(403, 'forbidden', `This route needs a token with ${needs[needed]}.`)
  },
})

/** Until callers sign in, each role is the holder of the function's key. */
export const access = {
  anyone: { name: 'anyone', admit: () => ({ actor: 'anonymous' }) } as Access,
  key: { name: 'key', admit: keyHolder } as Access,
  user: {
    ...atLeast('user'),
    narrow: ({ isEndUser }, app) => (isEndUser ? { engine: endUserDoor(app.engine, app.agent) } : {}),
  } as Access<Caller, UserApp>,
  reader: atLeast('reader'),
  operator: atLeast('operator'),
}
