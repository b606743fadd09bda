import type { Agent, RunnableTool } from '../../agent/agent'
import { defineAgent } from '../../agent/define-agent'
import type { Model } from '../../agent/model/ports'
import { joined } from '../../engine/replies/given-replies'
import { TurnkeepError } from '../../errors'
import type { JournalTurn, Usage } from '../../record/views'
import { RecordedCalls, type ReplayedCall } from './recorded-calls'
import { eventsOf, recordedTurn, whyNotReplayable, type RecordedTurn } from './recorded-turn'
import { asThreadExport } from './thread-export'

export interface ReplayOptions {
  /** The turn's number. By default, the last that can be replayed. */
  turn?: number
  /** Takes the place of the agent's own model, and of the one that the settings name. */
  model?: Model
}

export interface ReplaySide {
  text: string
  calls: ReplayedCall[]
  usage: Usage
  version?: string
  model?: string
  /** Why the turn failed, if it did. */
  error?: string
}

export interface Replay {
  before: ReplaySide
  after: ReplaySide
  /** The calls with effects differ. */
  changed: boolean
  /** Where the replay could not be as the turn was. */
  notes: string[]
}

async function modelOfSettings(): Promise<Model> {
  const { localHostMark, readSettings } = await import('../../functions/settings')
  if (!process.env.MODEL_BASE_URL?.trim()) {
    throw new TurnkeepError(
      'invalid_test',
      'A replay needs a model. Pass "model", or set MODEL_BASE_URL and MODEL_NAME.',
    )
  }
  // A test needs none of the settings that a deployed app must have.
  const settings = readSettings({ ...process.env, [localHostMark]: String(process.pid) })
  const { createCredential } = await import('../../functions/clients/credential')
  return (await import('../../functions/clients/model/model')).createModel(settings, createCredential(settings))
}

function sideOf(journal: JournalTurn, calls: ReplayedCall[]): ReplaySide {
  const [{ usage = { inputTokens: 0, outputTokens: 0 }, status = 'failed' } = {}] = eventsOf(journal, 'turnEnd')
  const error = status === 'failed' ? eventsOf(journal, 'error').at(-1) : undefined
  const { version, model } = journal.provenance ?? {}
  // A failure's apology holds a reference, which would make every failed turn seem to have new words.
  const text = error ? '' : joined(eventsOf(journal, 'text').map((event) => event.text))
  return { text, calls, usage, version, model, ...(error && { error: `${error.code}: ${error.message}` }) }
}

/** @internal `defaultModel` answers unless the agent or its `beforeTurn` names a model. */
export async function replayRecorded(
  root: Agent,
  turn: RecordedTurn,
  defaultModel: () => Promise<Model>,
): Promise<Replay> {
  // These load the AI SDK, which most users of the test kit do not need at once.
  const { agentOfThread, harmlessAgent, hasEffects } = await import('./harmless-agent')
  const { runRebuilt } = await import('./rebuilt-thread')
  const { ReplayedModel } = await import('./replayed-model')

  const recorded = { ...turn, notes: [...turn.notes] }
  const agent = agentOfThread(root, recorded)
  const calls = new RecordedCalls(recorded)
  for (const [name, tool] of Object.entries({ ...agent.tools, ...agent.agents }))
    calls.declare(name, !hasEffects(agent, name, tool as RunnableTool))
  const model = new ReplayedModel(agent, calls, defaultModel)
  const journal = await runRebuilt(harmlessAgent(agent, recorded, calls), recorded, (request) => model.call(request))
  if (model.failure) throw model.failure.error

  const after = { ...sideOf(journal, calls.after), usage: model.usage, model: model.modelId }
  // A turn that ends at a new call has no answer, which the engine takes for a failure.
  if (calls.hasEnded) delete after.error
  const notes = [...recorded.notes, ...model.notes]
  return { before: sideOf(recorded.journal, calls.before), after, changed: calls.changed, notes }
}

/**
 * Runs one turn of a thread's export again, with the agent's present code. Calls get their recorded results, so no tool
 * or step runs. `beforeTurn`, `beforeReply` and handlers do run, on an empty storage of their own.
 */
export async function replayTurn<State extends object, Output>(
  agent: Agent<State, Output>,
  exported: unknown,
  { turn, model }: ReplayOptions = {},
): Promise<Replay> {
  if (typeof agent !== 'object' || agent === null || 'default' in agent) {
    throw new TurnkeepError('invalid_test', 'Pass the agent itself: the default export of its module.')
  }
  const thread = asThreadExport(exported)
  turn ??= thread.turns.findLast((one) => !whyNotReplayable(one))?.turn ?? 1
  const root = defineAgent({ ...agent, model: model ?? agent.model } as Agent)
  return replayRecorded(root, recordedTurn(thread, turn), modelOfSettings)
}
