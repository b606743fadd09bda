// What the OpenAPI document says of the views in record/views.ts. The compiler holds each handler to its schema.
import { z } from 'zod'

const time = z.iso.datetime()
const texts = z.array(z.string())

const user = z
  .object({ id: z.string(), name: z.string(), aadObjectId: z.string(), tenantId: z.string() })
  .partial({ name: true, aadObjectId: true, tenantId: true })
  .meta({ id: 'User' })

export const thread = z
  .object({
    id: z.string(),
    channelId: z.string().optional(),
    conversationId: z.string().optional(),
    user: user.optional().describe('The person whose own conversation this is.'),
    title: z.string().optional().describe("A group's, if its channel has sent one."),
    isGroup: z.boolean(),
    uninstalled: z.boolean(),
    createdAt: time,
    lastActivityAt: time,
    status: z.enum(['idle', 'running', 'waiting', 'trouble']),
    turns: z.int().describe('The number of the newest turn.'),
    sequence: z.int().describe('The sequence number of the newest event.'),
    waitingInputs: z.int(),
    hold: z
      .object({
        reason: z.enum(['paused', 'otherBuild', 'unreadableValue', 'missingTypes', 'model', 'budget', 'stuckTask']),
        since: time,
        retryAt: time,
      })
      .optional()
      .describe('Why its turn cannot run just now, and when it is tried again.'),
    parent: z
      .object({ threadId: z.string(), turn: z.int(), executionId: z.string(), agent: z.string() })
      .optional()
      .describe("In a sub-agent's thread, the call that began it."),
    lastResponseId: z.string().optional().describe('In a thread of the Responses API, the response to go on from.'),
  })
  .meta({ id: 'Thread' })

export const message = z
  .object({ role: z.enum(['system', 'user', 'assistant', 'tool']), content: z.unknown(), position: z.int(), time })
  .meta({ id: 'Message', description: "In the AI SDK's ModelMessage shape." })

const attachments = z
  .array(
    z.object({
      contentType: z.string(),
      name: z.string().optional(),
      url: z.string().optional(),
      card: z.unknown().optional(),
    }),
  )
  .optional()

const executionStatus = z.enum([
  'awaitingApproval',
  'pending',
  'inFlight',
  'waiting',
  'completed',
  'failed',
  'denied',
  'unknown',
])
const decision = z.enum(['approved', 'denied', 'expired'])

const usage = z
  .object({ inputTokens: z.int(), outputTokens: z.int(), cachedInputTokens: z.int(), reasoningTokens: z.int() })
  .partial({ cachedInputTokens: true, reasoningTokens: true })
  .meta({ id: 'Usage' })

const ofExecution = { executionId: z.string(), toolName: z.string() }
const durationMs = z.number().optional()

const event = z
  .discriminatedUnion('type', [
    z.object({
      type: z.literal('input'),
      kind: z.enum(['message', 'prompt', 'say', 'execution', 'activity']),
      text: z.string(),
      user: user.optional(),
      waitedMs: z.number().optional(),
      files: attachments,
      skipped: z.literal(true).optional().describe('It was stopped while it waited, so its turn did nothing.'),
      earlierCalls: z
        .array(z.string())
        .optional()
        .describe('The ids of the calls that may have acted in the turns that this one replaces.'),
    }),
    z.object({ type: z.literal('text'), text: z.string() }),
    z.object({
      type: z.literal('step'),
      durationMs: z.number(),
      usage,
      ending: z.enum(['cutOff', 'empty']).optional(),
      model: z.string().optional().describe('Set if one of the fallback models answered.'),
    }),
    z.object({ type: z.literal('hold'), reason: z.enum(['model', 'budget']) }),
    z.object({ type: z.literal('toolStart'), ...ofExecution }),
    z.object({ type: z.literal('toolEnd'), ...ofExecution, status: executionStatus }),
    z.object({
      type: z.literal('approval'),
      ...ofExecution,
      decision: z.enum(['requested', ...decision.options]),
      user: user.optional(),
    }),
    z.object({ type: z.literal('compaction'), replaced: z.int(), kept: z.int(), durationMs }),
    z.object({
      type: z.literal('retry'),
      cause: z.enum(['model', 'takeover', 'conflict']),
      attempt: z.int(),
      detail: z.string().optional(),
      durationMs,
    }),
    z.object({
      type: z.literal('error'),
      code: z.string(),
      message: z.string(),
      reference: z.string().optional(),
      durationMs,
      input: z.string().optional().describe('With tool_refused, up to 2,000 characters of what the model sent.'),
    }),
    z.object({
      type: z.literal('turnEnd'),
      status: z.enum(['completed', 'failed']),
      usage,
      stopped: z.enum(['user', 'operator', 'interrupt']).optional(),
    }),
  ])
  .meta({ id: 'ThreadEvent', description: 'A later release may add other types of event.' })

export const envelope = z
  .object({
    id: z.string(),
    sequence: z.int(),
    turn: z.int(),
    time,
    event,
  })
  .meta({ id: 'Envelope' })

const delivery = z.object({
  status: z.enum(['delivered', 'undelivered']),
  time,
  attempts: z.int(),
  reason: z.string().optional(),
})

const source = z.object({ number: z.int(), title: z.string(), url: z.string().optional(), text: z.string().optional() })

export const rating = z.object({
  reaction: z.enum(['like', 'dislike']),
  text: z.string().optional(),
  user: user.optional(),
  time,
})

export const turn = z
  .object({
    turn: z.int(),
    finished: z.boolean(),
    events: z.array(envelope),
    replacedBy: z.int().optional().describe('The turn that took its place, when a message was regenerated or edited.'),
    deliveries: z.array(delivery).optional(),
    feedback: z.array(rating).optional(),
    provenance: z
      .object({
        version: z.string().optional(),
        model: z.string().optional(),
        setup: z.string().optional().describe("The id of the instructions and tools, among an export's setups."),
        addedInstructions: z.string().optional().describe('A hash of the instructions for this turn alone.'),
        sources: z.array(z.string()).optional().describe('The titles of the sources that the model was given.'),
      })
      .optional(),
    attachments,
    sources: z.array(source).optional(),
  })
  .meta({ id: 'Turn' })

const approval = z.object({
  approvers: texts.optional(),
  deputies: texts.optional().describe('Those who were asked too, since nobody decided in time.'),
  isForm: z.boolean().optional(),
  reason: z.string().optional().describe('What was said with a denial.'),
  threadId: z.string().optional(),
  summary: z.string().optional(),
  approvalsNeeded: z.number().optional(),
  selfApproval: z.boolean().optional(),
  approvedBy: z.array(user).optional(),
  expiresAt: time,
  decision: decision.optional(),
  decidedBy: user.optional(),
  decidedAt: time.optional(),
})

export const execution = z
  .object({
    id: z.string(),
    threadId: z.string(),
    turn: z.int(),
    toolName: z.string(),
    displayName: z.string().optional(),
    stepKind: z
      .enum(['step', 'sleep', 'waitFor', 'ask', 'delegate', 'send', 'undo'])
      .optional()
      .describe("In a workflow's task, what the workflow asked for."),
    input: z.unknown(),
    status: executionStatus,
    result: z.unknown().optional(),
    modelOutput: z
      .unknown()
      .optional()
      .describe("What the tool's toModelOutput gave the model in place of the result."),
    error: z.string().optional(),
    operationId: z.string().optional(),
    childThreadId: z.string().optional().describe('The thread of the sub-agent that it called.'),
    waitingFor: z.string().optional(),
    requestedBy: user.optional(),
    approval: approval.optional(),
    edits: z
      .array(
        z.object({
          by: user,
          time,
          changes: z.array(z.object({ field: z.string(), from: z.unknown().optional(), to: z.unknown().optional() })),
        }),
      )
      .optional()
      .describe('What approvers have changed in the input, oldest first.'),
    resolvedBy: z.string().optional().describe('What settled it from outside its turn.'),
    operator: user.optional().describe('Who resolved it, if they had signed in.'),
    createdAt: time,
    updatedAt: time,
    startedAt: time.optional(),
    finishedAt: time.optional(),
    dueAt: time.optional(),
  })
  .meta({ id: 'Execution' })

export const checkpoint = z
  .object({
    id: z.string(),
    turn: z.int(),
    time,
    types: texts,
    blocked: z.boolean().describe('This build does not register all of its types.'),
    missingTypes: texts,
    state: z.unknown(),
  })
  .meta({ id: 'Checkpoint' })

export const concern = z
  .discriminatedUnion('kind', [
    z.object({ kind: z.enum(['unknownExecution', 'waitingApproval', 'overdueOperation']), since: time, execution }),
    z.object({
      kind: z.literal('unansweredTurn'),
      since: time,
      turn: z.int(),
      reason: z.enum(['model', 'budget']).describe('What the turn waited for in vain.'),
      text: z.string().describe('Up to 4,000 characters of the input that would run again.'),
    }),
    z.object({
      kind: z.literal('stuckTask'),
      since: time,
      problem: z.string().describe('Why this build cannot run the task.'),
    }),
    z.object({
      kind: z.literal('failingAfterTurn'),
      since: time,
      turn: z.int(),
      attempts: z.int(),
      reason: z.string(),
    }),
    z.object({
      kind: z.literal('blockedCheckpoint'),
      since: time,
      checkpointId: z.string(),
      missingTypes: texts,
      heldBy: z
        .array(z.enum(['checkpoint', 'turn', 'lateResult']))
        .describe('Where those types are. Empty if this build has them all.'),
      turn: z.int().optional().describe('The interrupted one.'),
      repairs: z
        .object({
          discardChanges: z.literal(true),
          rollBack: z.object({ deletes: texts, to: z.string() }),
          resetState: z.literal(true),
        })
        .partial()
        .describe('Those that would let the thread go on.'),
      fingerprint: z.string().describe('A repair names it, and is refused if the thread has changed since.'),
    }),
    z.object({
      kind: z.literal('undeliveredReply'),
      since: time,
      replyId: z.string(),
      text: z.string().describe('Up to 4,000 characters of it.'),
      attachments,
      turn: z.int(),
      reason: z.string(),
    }),
  ])
  .meta({ id: 'Concern' })

export const threadExport: z.ZodType<object, object> = z
  .looseObject({ thread, turns: z.array(turn), executions: z.array(execution), checkpoints: z.array(checkpoint) })
  .meta({ id: 'ThreadExport', description: 'Also its messages, state, waiting inputs and unsent replies.' })

export const cursor = z.string().optional().describe('Present while more may follow.')
