// The door as an end user has it. What they send counts only as their own words, and what they read hides the app's.
import type { ModelMessage, ToolResultPart } from 'ai'
import type { Agent, RunnableTool } from '../../agent/agent'
import { textPart, type Part } from '../../agent/model/parts'
import { turnReference } from '../../record/names'
import { callFailed, explanationOf, failed } from '../../words/for-people'
import { withoutMark } from '../../words/mark'
import { hasEnded, type Content, type Door, type Envelope, type Message, type ToolExecution, type Turn } from './door'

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

function ownMessage(message: Message): Message {
  const { role, content } = message as ModelMessage
  const unmarked = typeof content === 'string' ? withoutMark(content) : unmarkedParts(content)
  return { ...message, role: role === 'system' ? 'user' : role, content: unmarked }
}

function inOwnWords({ instructions, messages, ...content }: Content): Content {
  return {
    ...content,
    ...(messages && { messages: messages.map(ownMessage) }),
    ...(instructions && { userInstructions: withoutMark(instructions) }),
  }
}

function seenEvent(envelope: Envelope): Envelope {
  const { event } = envelope
  if (event.type === 'error')
    return { ...envelope, event: { ...event, message: explanationOf(event.code), input: undefined } }
  return event.type === 'retry' ? { ...envelope, event: { ...event, detail: undefined } } : envelope
}

function seenTurn(turn: Turn): Turn {
  const seen = { ...turn, events: turn.events.map(seenEvent) }
  if (!hasEnded(seen) || !seen.error) return seen
  const { code, reference } = seen.error
  return { ...seen, error: { code, message: failed(code, [], reference), reference } }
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
  const failure = callFailed(turnReference(threadId, turn))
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
    submit: (submission, options) => door.submit({ ...submission, body: inOwnWords(submission.body) }, options),
    async *watch(...args) {
      for await (const turn of door.watch(...args)) yield seenTurn(turn)
    },
    async settle(threadId, what) {
      const settled = await door.settle(threadId, what)
      return settled && { ...settled, execution: seenExecution(settled.execution, agent) }
    },
    cancel: (...args) => door.cancel(...args),
    read: (...args) => door.read(...args).then((turn) => turn && seenTurn(turn)),
    readTurns: async (...args) => (await door.readTurns(...args)).map(seenTurn),
    readPosition: (...args) => door.readPosition(...args),
    readContent: (...args) => door.readContent(...args),
    readFile: (...args) => door.readFile(...args),
    wakeLater: (...args) => door.wakeLater(...args),
    threads: {
      get: (...args) => threads.get(...args),
      branch: (...args) => threads.branch(...args),
      execution: (...args) => threads.execution(...args).then((found) => found && seenExecution(found, agent)),
    },
  }
}
