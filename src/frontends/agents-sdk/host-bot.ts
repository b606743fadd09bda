import type { CloudAdapter, Storage, TurnContext } from '@microsoft/agents-hosting'
import type { Agent, Applied, HostedBot, HostedTurn } from '../../agent/agent'
import { TurnkeepError } from '../../errors'
import type { StorageV2 } from '../../storage/contract'
import { expectsReplies } from '../bot/activity'
import { activityOf } from './activities/incoming'
import { plainAdapter, takeOver } from './adapter'
import { outgoing } from './clients/outbox-client'
import { connect, currentHost, type AppParts } from './host'
import { Scope } from './scope'
import { botStorage, draftOn } from './state/bot-storage'
import type { SharedChanges } from './state/draft-storage'
import { applyWrites, writeId } from './state/shared-writes'

/** An `AgentApplication`, an `ActivityHandler`, or anything else that handles a turn. */
export interface Bot {
  run(context: TurnContext): Promise<unknown>
}

export interface HostBotOptions {
  /** The adapter that holds the bot's middleware and `onTurnError`. By default, the `AgentApplication`'s own. */
  adapter?: CloudAdapter
}

type Shared = SharedChanges & { threadId: string }

/** Makes an agent of a bot written for the Agents SDK, for a module's default export or `registerFunctions`. */
export function hostBot(bot: Bot, options: HostBotOptions = {}): Agent {
  if (typeof bot?.run !== 'function') {
    throw new TurnkeepError('invalid_agent', 'hostBot() takes an instance of AgentApplication or ActivityHandler.')
  }
  const app = bot as { adapter?: CloudAdapter; options?: { storage?: Storage } }
  if (app.adapter && (app.options?.storage ?? botStorage) !== botStorage) {
    const message = 'Give the AgentApplication "storage: botStorage". In any other storage its state is not protected.'
    throw new TurnkeepError('invalid_agent', message)
  }
  const adapter = options.adapter ?? app.adapter ?? plainAdapter()
  for (const each of new Set([adapter, app.adapter ?? adapter])) takeOver(each)
  return {
    hosted: {
      connect: (parts) => connect(parts as () => Promise<AppParts>),
      run: (turn) => run(bot, adapter, turn),
      apply: (shared, { id, storage }) => apply(shared as Shared, id, storage),
    },
  }
}

async function run(bot: Bot, adapter: CloudAdapter, turn: HostedTurn): ReturnType<HostedBot['run']> {
  const host = await currentHost()
  const activity = await activityOf(turn, host)
  const scope = new Scope(turn, activity.conversation.id, draftOn(host, turn))

  const answer: { status?: number; body?: unknown } = {}
  const response = {
    status: (status: number) => (answer.status = status),
    send: (body: unknown) => (answer.body = body),
    setHeader: () => undefined,
    end: () => undefined,
  } as unknown as Parameters<CloudAdapter['process']>[1]
  const request = { headers: {}, body: activity, user: { aud: host.app.settings.botAppId ?? 'anonymous' } }
  await scope.run(() => adapter.process(request, response, async (context) => void (await bot.run(context))))

  if (expectsReplies(activity)) {
    const replies = scope.buffers.flat().map(outgoing)
    if (activity.type === 'invoke') answer.body = { activities: replies }
    else for (const reply of replies) turn.send(reply)
  }
  const changes = await scope.draft.close()
  const shares = changes.writes.length + changes.moved.length > 0
  return {
    result: activity.type === 'invoke' ? (JSON.parse(JSON.stringify(answer)) as unknown) : undefined,
    shared: shares ? ({ ...changes, threadId: turn.threadId } satisfies Shared) : undefined,
  }
}

async function apply({ threadId, writes, moved }: Shared, id: string, storage: StorageV2): Promise<Applied> {
  const applied = await applyWrites(storage, writes, writeId(threadId, id))
  if (applied !== 'applied') return applied
  // The turn is now sure to finish. A copy left here would outlive the thread's erasure, and then come back.
  await Promise.all(moved.map(({ key, version }) => storage.delete([key], { expectedVersion: version })))
  return 'applied'
}
