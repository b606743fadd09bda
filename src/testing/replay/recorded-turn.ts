// Finds in an export how a thread stood before one of its turns, and what that turn did.
import { TurnkeepError } from '../../errors'
import type { JournalTurn, ThreadEvent, ToolExecution } from '../../record/views'
import type { AgentSetup } from '../../threads/setups'
import { MARK } from '../../words/mark'
import type { ExportedCheckpoint, ExportedMessage, ThreadExport } from './thread-export'

export interface RecordedTurn {
  thread: ThreadExport['thread']
  journal: JournalTurn
  input: Extract<ThreadEvent, { type: 'input' }>
  startedAt: string
  /** The checkpoint that the turn began from. */
  checkpoint: ExportedCheckpoint | undefined
  history: ExportedMessage[]
  /** What the turn added to the history: the messages that opened it, and then the model's and the tools'. */
  opening: ExportedMessage[]
  rest: ExportedMessage[]
  executions: ToolExecution[]
  /** The caller's, for this turn. */
  instructions: string | undefined
  setup: AgentSetup | undefined
  /** What the export lacks. */
  notes: string[]
}

export function eventsOf<Type extends ThreadEvent['type']>(
  { events }: Pick<JournalTurn, 'events'>,
  type: Type,
): Extract<ThreadEvent, { type: Type }>[] {
  return events.flatMap(({ event }) => (event.type === type ? (event as Extract<ThreadEvent, { type: Type }>) : []))
}

/** Undefined if the turn can be replayed. */
export function whyNotReplayable(journal: JournalTurn): string | undefined {
  const [input] = eventsOf(journal, 'input')
  const [end] = eventsOf(journal, 'turnEnd')
  if (!end) return 'it has not finished'
  if (end.stopped) return 'it was stopped'
  if (!input || input.kind === 'say' || input.kind === 'activity') return 'the agent had nothing to answer'
  return undefined
}

const isNotice = ({ content }: ExportedMessage): boolean => typeof content === 'string' && content.startsWith(MARK)
const isSpoken = (message: ExportedMessage): boolean => message.role === 'user' && !isNotice(message)

type Split = [history: ExportedMessage[], own: ExportedMessage[]]

/** An earlier release's checkpoints do not name their history. Times can tie, so this is the second choice. */
function splitByTime({ messages, earlierHistories = [] }: ThreadExport, { events }: JournalTurn): Split {
  const [start = '', end = ''] = [events[0]?.time, events.at(-1)?.time]
  const opens = ({ time, role }: ExportedMessage): boolean => time === start && role === 'user'
  const editions = [...earlierHistories, messages]
  const edition =
    editions.find((one) => one.some(opens)) ?? editions.findLast(([first]) => first && first.time <= start) ?? []
  const first = edition.findIndex(opens)
  if (first < 0) return [edition.filter(({ time }) => time <= start), []]
  // The next turn may begin in the commit that ends this one.
  const next = edition.findIndex(
    ({ time, role }, at) => at > first && (time > end || (time > start && time === end && role === 'user')),
  )
  return [edition.slice(0, first), edition.slice(first, next < 0 ? undefined : next)]
}

function split(exported: ThreadExport, journal: JournalTurn, before: ExportedCheckpoint | undefined): Split {
  const after = exported.checkpoints.find(({ id }) => id === String(journal.turn))?.history
  if (!after) return splitByTime(exported, journal)
  const editionOf = ({ earlier }: { earlier?: number }): ExportedMessage[] =>
    earlier === undefined ? exported.messages : (exported.earlierHistories?.[earlier] ?? [])
  const all = editionOf(after).slice(0, after.length)
  const at = (index: number): Split => [all.slice(0, index), all.slice(index)]

  // The model answered from the summary that this turn wrote, and from the messages that were kept after it.
  const compaction = eventsOf(journal, 'compaction').at(-1)
  if (compaction) return at(compaction.kept + 1)
  if (!before?.history) return journal.turn === 1 && !before ? at(0) : splitByTime(exported, journal)
  if (before.history.earlier === after.earlier) return at(before.history.length)
  // The turn took the place of an earlier one, or its handler cleared the history.
  const own = all.findLastIndex((message) => isSpoken(message) && message.time === journal.events[0]?.time)
  return own >= 0 ? at(own) : [editionOf(before.history).slice(0, before.history.length), []]
}

/** How many of a turn's messages opened it. A caller of the API may send a whole conversation. */
function openingLength(own: ExportedMessage[], kind: string): number {
  const spoken = own.findLastIndex(isSpoken) + 1
  // A message that `beforeTurn` answered, or whose turn failed, may have only a notice in its place.
  if (kind === 'message' && spoken === 0) return 0
  const answer = own.findIndex(({ role }, at) => at >= spoken && role !== 'user')
  return answer < 0 ? Math.max(spoken, Math.min(own.length, 1)) : answer
}

export function recordedTurn(exported: ThreadExport, turn: number): RecordedTurn {
  const { thread, checkpoints, setups = {} } = exported
  const journal = exported.turns.find((one) => one.turn === turn)
  const why = journal ? whyNotReplayable(journal) : 'the export does not have it'
  const [input] = journal ? eventsOf(journal, 'input') : []
  if (!journal || !input || why) {
    throw new TurnkeepError('turn_not_replayable', `Turn ${turn} of thread ${thread.id} cannot be replayed: ${why}.`)
  }
  const checkpoint = checkpoints.findLast((one) => one.turn < turn)
  const [history, own] = split(exported, journal, checkpoint)
  const length = openingLength(own, input.kind)
  const setup = setups[journal.provenance?.setup ?? '']
  return {
    ...{ thread, journal, input, checkpoint, history, setup },
    startedAt: journal.events[0]?.time ?? '',
    opening: own.slice(0, length),
    rest: own.slice(length),
    executions: exported.executions.filter((execution) => execution.turn === turn),
    instructions: exported.answers?.find((answer) => answer.turn === turn)?.meta?.instructions ?? undefined,
    notes:
      turn > 1 && !checkpoint ? ['The export no longer has the state from before this turn, so it was empty.'] : [],
  }
}

/** An export that holds this turn and what it began from, and nothing else of the thread. */
export function exportOfTurn(recorded: RecordedTurn): ThreadExport {
  const { thread, journal, checkpoint, history, opening, rest, executions, instructions, setup } = recorded
  const { turn, provenance, events } = journal
  const messages = [...history, ...opening, ...rest]
  return {
    format: 1,
    thread: { id: thread.id, isGroup: thread.isGroup, user: thread.user, parent: thread.parent },
    messages,
    checkpoints: [
      { id: String(turn - 1), turn: turn - 1, state: checkpoint?.state, history: { length: history.length } },
      { id: String(turn), turn, history: { length: messages.length } },
    ],
    turns: [{ ...journal, events: events.filter(({ event }) => event.type !== 'compaction') }],
    executions,
    answers: instructions === undefined ? [] : [{ turn, meta: { instructions } }],
    setups: provenance?.setup && setup ? { [provenance.setup]: setup } : {},
  }
}
