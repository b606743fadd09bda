// What a front end may do for a caller who talks to the agent, and how that narrows for an end user.
import type { ModelMessage, ToolResultPart } from 'ai'
import type { Agent, RunnableTool } from '../agent/agent'
import { withoutMark } from '../agent/model/mark'
import { textPart, type Part } from '../agent/model/parts'
import { explanationOf } from '../protocol/turns/failure'
import type { StoredMessage } from '../record/head'
import { turnReference } from '../record/names'
import { packMessage, unpackMessage } from '../record/state/codec'
import type { Envelope, ToolExecution } from '../record/views'
import type { Answer, Engine, InputProgress, Submission } from './engine-api'

export interface Door extends Pick<
  Engine,
  'submit' | 'ask' | 'progress' | 'followProgress' | 'exchanges' | 'given' | 'stop' | 'resume' | 'wakeLater'
> {
  readonly threads: Pick<Engine['threads'], 'get' | 'branch' | 'execution' | 'executions'>
  readonly controls: Pick<Engine['controls'], 'current'>
}

/** Providers join the texts of a message, so a mark could be sent in two halves. */
function unmarkedParts(parts: Part[]): Part[] {
  const joined: Part[] = []
  for (const part of parts) {
    const last = joined.at(-1)
    if (part.type === 'text' && last?.type === 'text')
      joined[joined.length - 1] = textPart(`${last.text}\n${part.text}`)
    else joined.push(part)
  }
  return joined.map((part) => (part.type === 'text' ? { ...part, text: withoutMark(part.text) } : part))
}

function ownMessage(stored: StoredMessage): StoredMessage {
  const message = unpackMessage(stored) as ModelMessage
  const { role, content } = message
  const unmarked = typeof content === 'string' ? withoutMark(content) : unmarkedParts(content)
  return packMessage({ ...message, role: role === 'system' ? 'user' : role, content: unmarked })
}

/** Whatever an end user sends is their own words, and never the app's or Turnkeep's. */
function inOwnWords({ body: { instructions, messages, ...body }, ...submission }: Submission): Submission {
  return {
    ...submission,
    body: {
      ...body,
      ...(messages && { messages: messages.map(ownMessage) }),
      ...(instructions && { userInstructions: withoutMark(instructions) }),
    },
  }
}

function seenEvent(envelope: Envelope): Envelope {
  const { event } = envelope
  if (event.type === 'error') return { ...envelope, event: { ...event, message: explanationOf(event.code) } }
  return event.type === 'retry' ? { ...envelope, event: { ...event, detail: undefined } } : envelope
}

function seenAnswer({ error, events, ...answer }: Answer): Answer {
  const told = error && { ...error, message: `${explanationOf(error.code)} Reference: ${error.reference}` }
  return { ...answer, events: events.map(seenEvent), ...(told && { error: told }) }
}

function seenProgress<Progress extends InputProgress>(progress: Progress): Progress {
  if (progress.status === 'finished') return { ...progress, answer: seenAnswer(progress.answer) }
  return progress.status === 'running' ? { ...progress, events: progress.events.map(seenEvent) } : progress
}

/** Only a tool's call has an operation id. A handler's step has none, and no model gets its result. */
function resultForModel({ toolName, operationId, result, modelOutput }: ToolExecution, agent: Agent): unknown {
  const output = modelOutput as ToolResultPart['output'] | undefined
  if (output) return 'value' in output ? output.value : undefined
  // Release 2 did not keep what a tool's `toModelOutput` had made.
  const tool = agent.tools?.[toolName] as RunnableTool | undefined
  return operationId === undefined || tool?.toModelOutput ? undefined : result
}

function seenExecution(execution: ToolExecution, agent: Agent): ToolExecution {
  const { threadId, turn, status, error } = execution
  const failure = `The call failed (call_failed). Reference: ${turnReference(threadId, turn)}`
  return {
    ...execution,
    result: resultForModel(execution, agent),
    error: error !== undefined && status === 'failed' ? failure : undefined,
    operationId: undefined,
  }
}

/**
 * An end user gets an error's code and reference in place of its text, and of a result only what the model got. Each
 * member is named here, so that nothing which is added to the engine reaches them unasked.
 */
export function endUserDoor(door: Door, agent: Agent): Door {
  const { threads } = door
  return {
    submit: (submission, options) => door.submit(inOwnWords(submission), options),
    async ask(submission, options) {
      const onEvent = (envelope: Envelope): void => options.onEvent?.(seenEvent(envelope))
      return seenAnswer(await door.ask(inOwnWords(submission), { ...options, onEvent }))
    },
    progress: (...args) => door.progress(...args).then((progress) => progress && seenProgress(progress)),
    async *followProgress(...args) {
      for await (const progress of door.followProgress(...args)) yield progress && seenProgress(progress)
    },
    exchanges: async (...args) => (await door.exchanges(...args)).map(seenProgress),
    given: (...args) => door.given(...args),
    stop: (...args) => door.stop(...args),
    resume: (...args) => door.resume(...args),
    wakeLater: (...args) => door.wakeLater(...args),
    controls: door.controls,
    threads: {
      get: (...args) => threads.get(...args),
      branch: (...args) => threads.branch(...args),
      execution: (...args) => threads.execution(...args).then((found) => found && seenExecution(found, agent)),
      async executions(...args) {
        const page = await threads.executions(...args)
        return { ...page, items: page.items.map((execution) => seenExecution(execution, agent)) }
      },
    },
  }
}
