import type { Agent } from '../agent/agent'
import { httpFunctions, type HttpFunction, type RouteName } from './http-functions'
import { registerFunctions, registration, unwantedBy } from './register'
import { log } from './telemetry/log'

/** A function that the agent's module has registered by itself. */
interface OwnFunction {
  name: string
  trigger: { type: string; route?: string }
}

/** An exported agent cannot pass `omit`, so these give way to a function of its own that has their name or route. */
const GIVES_WAY: readonly RouteName[] = ['chat', 'controls', 'requests', 'tasks']

/** Serves a module's exported agent, unless the module has called `registerFunctions` with options of its own. */
export function registerExportedAgent(agent: Agent, own: readonly OwnFunction[]): void {
  if (registration()) return
  const omit = httpFunctions.flatMap((target) => {
    if (unwantedBy(agent).includes(target.name)) return []
    const taken = GIVES_WAY.includes(target.name) && own.find((other) => collides(target, other))
    if (taken) log('warn', 'function.left_out', { function: target.name, takenBy: taken.name })
    return taken ? [target.name] : []
  })
  registerFunctions(agent, { omit })
}

export function collides(
  target: Pick<HttpFunction, 'name' | 'route'>,
  { name, trigger: { type, route = name } }: OwnFunction,
): boolean {
  if (name.toLowerCase() === target.name.toLowerCase()) return true
  if (type !== 'httpTrigger') return false
  const theirs = firstSegment(route)
  // A route that begins with a parameter may be answering any path. Ours begin with a word, or a choice of words.
  const ours = /\(\^\((.*)\)\$\)/.exec(target.route)?.[1]?.split('|') ?? [firstSegment(target.route)]
  return theirs.startsWith('{') || ours.includes(theirs)
}

const firstSegment = (route: string): string => route.toLowerCase().split('/').find(Boolean) ?? ''
