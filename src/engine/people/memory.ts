// `memory: true`: the tools `remember` and `forget`, the facts in the prompt, and the command `/memory`.
import type { ModelMessage } from 'ai'
import { z } from 'zod'
import type { Handler, RunnableTool } from '../../agent/agent'
import { tool } from '../../agent/define-agent'
import { activeTurn } from '../../protocol/draft'
import { isGuest } from '../../protocol/inputs/address'
import { originsFor } from '../../protocol/turns/origins'
import type { User } from '../../record/views'
import { StorageServiceError } from '../../storage/errors'
import { Facts, MAX_FACT_LENGTH, MAX_FACTS } from '../../threads/people/facts'
import { ownFolder } from '../../threads/people/own-folder'
import * as words from '../../words/memory'
import { keepOrigins } from '../hooks/before-tool'
import type { Run } from '../run/run'
import { perTurn, type ThreadScope } from '../run/turn-context'

/** Gives undefined without a user, and wherever others can read along. */
function factsOf({ thread: { head }, services }: ThreadScope, user: User | undefined): Facts | undefined {
  if (!services.agent.memory || !user || isGuest(head, user)) return undefined
  return new Facts(services.dataStorage, ownFolder(head, user))
}

export function memoryTools(scope: ThreadScope, user: User | undefined): [string, RunnableTool][] {
  const facts = factsOf(scope, user)
  if (!facts) return []
  const remember = tool({
    ...{ title: 'Remember', description: words.REMEMBER, replay: 'safe' },
    inputSchema: z.object({ fact: z.string().trim().min(1).max(MAX_FACT_LENGTH) }),
    async execute({ fact }, { now, threadId, outcomeUnknown }) {
      const afterOutsideText = originsFor(scope.thread.head, user).length > 0 || undefined
      const saved = await facts
        .add({ fact: fact.replace(/\s+/g, ' ').toWellFormed(), savedAt: now.toISOString(), threadId, afterOutsideText })
        .catch((error: unknown) => Promise.reject(error instanceof StorageServiceError ? outcomeUnknown() : error))
      if (!saved) throw new Error(words.memoryFull(MAX_FACTS))
      return { saved: true, id: saved.id }
    },
  })
  const forget = tool({
    ...{ title: 'Forget', description: words.FORGET, replay: 'safe' },
    inputSchema: z.object({ id: z.coerce.number().int() }),
    execute: async ({ id }) => ({ found: (await facts.remove([id])).length > 0 }),
  })
  const all = Object.entries({ remember, forget }) as [string, RunnableTool][]
  return all.filter(([name]) => scope.services.memoryTools?.includes(name))
}

/** The facts are read once by each worker that has a part in the turn, so that its prompts begin alike. */
const factsForTurn = perTurn(async (run) => (await factsOf(run, activeTurn(run.thread).input.user)?.list()) ?? [])

/** A fact that outside text may have caused is outside text itself, in whichever conversation it turns up. */
export async function factsMessage(run: Run): Promise<ModelMessage[]> {
  const facts = await factsForTurn(run)
  if (facts.some(({ afterOutsideText }) => afterOutsideText)) {
    await keepOrigins(run, [{ kind: 'source', name: '(memory)' }])
  }
  return facts.length > 0 ? [words.remembered(facts, MAX_FACTS)] : []
}

async function answerTo(args: string, facts: Facts): Promise<string> {
  const typed = args.normalize('NFKC').toLowerCase()
  const [verb = 'list', ...rest] = typed
    .split(/[\s,#]+|\.$/)
    .filter((word) => !['', 'fact', 'facts', 'and'].includes(word))
  if (['list', 'show'].includes(verb)) {
    const all = await facts.list()
    return all.length > 0 ? words.factList(all) : words.NOTHING_REMEMBERED
  }
  if (!['delete', 'forget', 'remove', 'clear'].includes(verb)) return words.USAGE
  if (rest.join() === 'all' || (verb === 'clear' && rest.length === 0)) {
    await facts.remove('all')
    return words.ALL_DELETED
  }
  if (rest.length === 0 || rest.length > MAX_FACTS || !rest.every((word) => /^\d{1,9}$/.test(word))) return words.USAGE
  const ids = [...new Set(rest.map(Number))]
  const deleted = await facts.remove(ids)
  const missing = ids.filter((id) => !deleted.includes(id))
  const sentences = [
    deleted.length > 0 && words.factsDeleted(deleted),
    missing.length > 0 && words.noSuchFacts(missing),
  ]
  return sentences.filter(Boolean).join(' ')
}

export function memoryCommand(scope: ThreadScope): Handler {
  return async (turn) => {
    const facts = factsOf(scope, turn.user)
    turn.reply(facts ? await answerTo(turn.args, facts) : turn.user ? words.ONLY_IN_OWN_CHAT : words.NO_USER)
  }
}
