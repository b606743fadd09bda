// Puts a thread into memory as it was before a turn, and has a real engine run that turn.
import type { Agent } from '../../agent/agent'
import type { CallModel } from '../../agent/model/ports'
import { commitAndRun } from '../../engine/door/submit'
import { createServices } from '../../engine/services'
import { TurnkeepError } from '../../errors'
import type { TurnDraft } from '../../protocol/draft'
import { acceptSubmission } from '../../protocol/inputs/submission'
import type { InputBody, StoredMessage } from '../../record/head'
import { appendMessages } from '../../record/logs/history'
import { readTurns } from '../../record/logs/journal'
import { inputKey } from '../../record/names'
import { systemClock } from '../../record/ports'
import { addCheckpoint, encodeState, keepState } from '../../record/state/checkpoints'
import { packMessage } from '../../record/state/codec'
import type { JournalTurn, Message } from '../../record/views'
import { MemoryStorage } from '../../storage/memory-storage'
import type { RecordedTurn } from './recorded-turn'
import { revived, type ExportedMessage } from './thread-export'

/** The clock stands still, so any time at all is enough. */
const AMPLE_MS = 3_600_000

function stored({ items }: TurnDraft, { role, content, providerOptions, files }: ExportedMessage): StoredMessage {
  if (!files) return packMessage(revived({ role, content, ...(providerOptions ? { providerOptions } : {}) }) as Message)
  return { role, content, files: files.map(({ base64, ...file }) => ({ ...file, data: items.keep(base64) })) }
}

/** What a card submitted is exported only within the message that the model got. */
function submittedIn({ opening }: RecordedTurn): Pick<InputBody, 'value' | 'verb'> {
  const told = /^\[(?:Submitted a card|Pressed (".*") on a card,) with (.*)\]$/m.exec(String(opening.at(-1)?.content))
  try {
    return told ? { verb: JSON.parse(told[1] ?? '""') || undefined, value: JSON.parse(told[2] ?? '') } : {}
  } catch {
    // It was shortened.
    return {}
  }
}

async function rebuild(
  draft: TurnDraft,
  agent: Agent,
  recorded: RecordedTurn,
  key: string,
): Promise<{ ordinal?: number }> {
  const { thread, input, history, opening, checkpoint, instructions, journal } = recorded
  const messages = opening.length > 0 ? opening.map((message) => stored(draft, message)) : undefined
  const accepted = await acceptSubmission(
    draft,
    {
      threadId: thread.id,
      kind: input.kind === 'message' ? 'message' : 'prompt',
      user: input.user,
      body: { text: input.text, messages, instructions, ...submittedIn(recorded) },
      conversation: { channelId: 'replay', conversationId: thread.id, isGroup: thread.isGroup, user: thread.user },
    },
    { fields: { key, deadline: draft.now + AMPLE_MS }, files: [], interrupts: false },
  )
  appendMessages(
    draft,
    history.map((message) => ({ data: stored(draft, message), at: Date.parse(message.time) })),
  )
  const types = agent.types ?? {}
  draft.head.journal.lastTurn = journal.turn - 1
  addCheckpoint(draft, keepState(draft, encodeState(revived(checkpoint?.state ?? {}, types), types)), journal.turn - 1)
  return accepted
}

/** Gives the journal of the new turn. The engine has no queue and no channel, and its storage is dropped afterwards. */
export async function runRebuilt(agent: Agent, recorded: RecordedTurn, callModel: CallModel): Promise<JournalTurn> {
  const { thread, journal, startedAt } = recorded
  const now = Date.parse(startedAt)
  const unreachable = (): Promise<never> => Promise.reject(new Error('A replay reaches nobody.'))
  const services = createServices({
    ...{ agent, callModel, model: unreachable, log: () => undefined },
    ...{ threadStorage: new MemoryStorage(), dataStorage: new MemoryStorage() },
    queue: { send: () => Promise.resolve() },
    channel: { render: unreachable, send: unreachable },
    clock: { ...systemClock, now: () => now },
    ...{ leaseSeconds: AMPLE_MS / 1000, journalRetentionDays: 1 },
  })
  const key = inputKey('replay')
  const deadline = { until: now + AMPLE_MS, inRequest: false, waitsFor: key }
  const { working } = await commitAndRun(services, thread.id, deadline, (draft) => rebuild(draft, agent, recorded, key))
  await working
  const [turn] = await services.records.view(thread.id, (ended) => readTurns(ended, journal.turn, journal.turn))
  if (!turn?.finished) throw new TurnkeepError('replay_failed', `The replay of turn ${journal.turn} did not finish.`)
  return turn
}
