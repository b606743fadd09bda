// What `beforeTurn` says of the running turn. It is asked once by each worker that has a part in the turn.
import type { TurnSetup } from '../../agent/agent'
import { messageOf, TurnkeepError } from '../../errors'
import { activeTurn } from '../../protocol/draft'
import type { Reply } from '../../record/head'
import { StorageServiceError } from '../../storage/errors'
import { attachmentsOf } from '../files/attachments'
import { repliesOf } from '../replies'
import type { Run } from '../run'
import { checkSource } from '../sources'
import type { Place } from '../turn-context'
import { callHook } from './call-hook'

export type Setup = Omit<TurnSetup, 'reply'> & { replies?: Reply[] }

const isText = (value: unknown): boolean => typeof value === 'string'
const isObject = (value: unknown): boolean => typeof value === 'object' && !Array.isArray(value)

const FIELDS: Record<keyof TurnSetup, [is: string, test: (value: unknown) => boolean]> = {
  instructions: ['a text', isText],
  context: ['a text', isText],
  sources: ['a list of { title, url, text }', Array.isArray],
  activeTools: ['a list of names', (value) => Array.isArray(value) && value.every(isText)],
  model: ['an AI SDK model', isObject],
  settings: ['an object', isObject],
  reply: ['a text, a card or a list of those', (value) => isText(value) || typeof value === 'object'],
}

/** A misspelt `activeTools` or `reply` that was passed over would let through what it was meant to stop. */
function checked(returned: unknown): Setup {
  if (returned === undefined || returned === null) return {}
  const names = Object.keys(FIELDS).join(', ')
  if (!isObject(returned)) throw new Error(`It returns nothing, or an object with any of: ${names}.`)
  const given = Object.entries(returned).filter(([, value]) => value !== undefined && value !== null)
  for (const [name, value] of given) {
    if (!Object.hasOwn(FIELDS, name)) throw new Error(`It returned "${name}", which is none of: ${names}.`)
    const [is, test] = FIELDS[name as keyof TurnSetup]
    if (!test(value)) throw new Error(`Its "${name}" must be ${is}.`)
  }
  const { reply, sources, ...setup } = Object.fromEntries(given) as TurnSetup
  return reply === undefined
    ? { ...setup, sources: sources?.map(checkSource) }
    : { replies: repliesOf(reply), activeTools: [] }
}

async function ask(run: Run, place: Place = run): Promise<Setup> {
  const { thread } = run
  const { kind, body, fragments = [] } = activeTurn(thread).input
  const bodies = await Promise.all([...fragments, body].map((payload) => thread.items.load(payload)))
  const text = bodies.map((one) => one.text).join('\n')
  const { value, verb, quotes = [] } = structuredClone(bodies.at(-1)) ?? {}
  const { input } = activeTurn(thread)
  const attachments = bodies.flatMap((one) => attachmentsOf(thread.items, one === bodies.at(-1) ? input : {}, one))
  return callHook(
    run,
    'beforeTurn',
    async (context) =>
      checked(await place.services.agent.beforeTurn?.({ ...context, kind, text, quotes, value, verb, attachments })),
    (error) => new TurnkeepError('before_turn_failed', `"beforeTurn" failed. ${messageOf(error)}`),
    place,
  )
}

/**
 * A child may take up its task again days after it was called, as an approval does. So each agent above it is asked
 * whether this user may still call the sub-agent that leads here.
 */
export async function isActiveAbove(run: Run, link = run.thread.head.parent): Promise<boolean> {
  if (!link || activeTurn(run.thread).input.kind === 'message') return true
  const thread = await run.services.records.read(link.threadId)
  const services = run.services.of(thread.head)
  const { activeTools } = services.agent.beforeTurn ? await ask(run, { thread, services }) : {}
  if (activeTools && !activeTools.some((name) => name === link.path.at(-1))) return false
  return !thread.head.parent || isActiveAbove(run, thread.head.parent)
}

const ofRun = new WeakMap<Run, { turn: number; setup: Promise<Setup>; passed?: boolean }>()

export function setupOf(run: Run): Promise<Setup> {
  if (!run.services.agent.beforeTurn) return Promise.resolve({})
  const { turn } = activeTurn(run.thread)
  const known = ofRun.get(run)
  if (known?.turn === turn) return known.setup
  const asked = { turn, setup: ask(run), passed: false }
  ofRun.set(run, asked)
  asked.setup.then(
    ({ replies }) => (asked.passed = !replies),
    (error: unknown) => error instanceof StorageServiceError && ofRun.delete(run),
  )
  return asked.setup
}

/** Whether this worker has seen the hook let the running turn's message through. */
export function isScreened(run: Run): boolean {
  const known = ofRun.get(run)
  return known?.passed === true && known.turn === run.thread.head.active?.turn
}
