// What `beforeTurn` says of the running turn. It is asked once by each worker that has a part in the turn.
import { z } from 'zod'
import type { TurnSetup } from '../../agent/agent'
import { messageOf, TurnkeepError } from '../../errors'
import { activeTurn } from '../../protocol/draft'
import { unscreenedOf } from '../../protocol/turns/prompt'
import type { Reply } from '../../record/head'
import { StorageServiceError } from '../../storage/errors'
import { attachmentsOf } from '../files/attachments'
import { repliesOf } from '../replies/given-replies'
import { checkSource } from '../replies/sources'
import type { Run } from '../run/run'
import { perTurn, type ThreadScope } from '../run/turn-context'
import { callHook } from './call-hook'

export type Setup = Omit<TurnSetup, 'reply'> & { replies?: Reply[] }

/** It is strict, because a misspelt `activeTools` or `reply` would let through what it was meant to stop. */
const turnSetup = z.strictObject({
  instructions: z.string().nullish(),
  context: z.string().nullish(),
  sources: z.array(z.unknown()).nullish(),
  activeTools: z.array(z.string()).nullish(),
  // A copy would lose the model's class, so it is passed on as it is.
  model: z.custom((model) => typeof model === 'object', 'Invalid input: expected an AI SDK model').nullish(),
  settings: z.looseObject({}).nullish(),
  reply: z.unknown().optional(),
} satisfies Record<keyof TurnSetup, z.ZodType>)

function checked(returned: unknown): Setup {
  const { data, error } = turnSetup.safeParse(returned ?? {})
  if (error) {
    throw new Error(
      `It returns nothing, or an object with any of: ${turnSetup.keyof().options.join(', ')}.\n${z.prettifyError(error)}`,
    )
  }
  const given = Object.entries(data).filter(([, value]) => value !== null)
  const { reply, sources, ...setup }: TurnSetup = Object.fromEntries(given)
  return reply === undefined
    ? { ...setup, sources: sources?.map(checkSource) }
    : { replies: repliesOf(reply), activeTools: [] }
}

async function ask(run: Run, scope: ThreadScope = run): Promise<Setup> {
  const { thread } = run
  const { input } = activeTurn(thread)
  const { kind, body } = input
  const { fragments = [] } = input.kind === 'message' ? input : {}
  const bodies = await Promise.all([...fragments, body].map((payload) => thread.items.load(payload)))
  const text = bodies.map((one) => one.text).join('\n')
  const { value, verb, quotes = [] } = structuredClone(bodies.at(-1)) ?? {}
  // Those that the hook has yet to let through are the last, and bring their files.
  const withFiles = [...unscreenedOf(input), input]
  const attachments = bodies.flatMap((one, at) =>
    attachmentsOf(thread.items, withFiles.at(at - bodies.length) ?? {}, one),
  )
  return callHook(
    run,
    'beforeTurn',
    async (context) =>
      checked(await scope.services.agent.beforeTurn?.({ ...context, kind, text, quotes, value, verb, attachments })),
    (error) => new TurnkeepError('before_turn_failed', `"beforeTurn" failed. ${messageOf(error)}`),
    scope,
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

const askedIn = perTurn((): { setup?: Promise<Setup>; passed?: boolean } => ({}))

/** The hook's own failure stands for the turn. After a failure of storage it is asked again. */
export function setupOf(run: Run): Promise<Setup> {
  if (!run.services.agent.beforeTurn) return Promise.resolve({})
  const asked = askedIn(run)
  if (asked.setup) return asked.setup
  asked.setup = ask(run)
  asked.setup.then(
    ({ replies }) => (asked.passed = !replies),
    (error: unknown) => error instanceof StorageServiceError && delete asked.setup,
  )
  return asked.setup
}

/** Whether this worker has seen the hook let the running turn's message through. */
export const isScreened = (run: Run): boolean => run.thread.head.active !== undefined && askedIn(run).passed === true
