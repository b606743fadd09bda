// Someone who does not use Teams sees and answers here what waits for them.
import { z } from 'zod'
import { MAX_REASON, type Decided, type User } from '../../engine/door/door'
import { executionNotFound } from '../../engine/door/ids'
import type { ApprovalReply } from '../../engine/ports'
import { access, type Access, type Caller } from '../../http/access/rules'
import type { App } from '../../http/app'
import { HttpProblem } from '../../http/problems'
import { fieldView, requestIdOf } from '../../http/request-view'
import { route } from '../../http/route'
import { describeProblems } from '../../words/for-people'

/** These routes give out nothing of a thread but the request that is put to the caller. */
const asked: Access<Caller, App> = { name: 'user', admit: (arrival, app) => access.user.admit(arrival, app) }

const field = z.looseObject({
  name: z.string(),
  label: z.string(),
  kind: z.enum(['text', 'number', 'boolean', 'date', 'choice']),
  required: z.boolean(),
  choices: z.array(z.union([z.string(), z.number()])).optional(),
  many: z.boolean().optional(),
  value: z.unknown().optional(),
})

const request = z
  .object({
    id: z.string(),
    kind: z.enum(['approval', 'form']),
    name: z.string().describe("The tool's name, or the form's."),
    title: z.string().optional(),
    text: z.string().optional().describe("A form's question, or an approval's summary."),
    input: z.unknown().optional().describe('The arguments that an approval is for.'),
    fields: z.array(field).describe("A form's fields, or those that an approver may change."),
    requestedBy: z.object({ id: z.string(), name: z.string().optional() }).optional(),
    askedOf: z
      .array(z.string())
      .optional()
      .describe('In the local list of everyone’s requests: the ids of those who are asked.'),
    mayRepeat: z.boolean().optional().describe('An earlier call of this tool may already have taken effect.'),
    expiresAt: z.iso.datetime().optional(),
  })
  .meta({ id: 'Request' })

const values = z.record(z.string(), z.unknown())
const answerBody = z
  .strictObject({
    approved: z.boolean(),
    input: values.nullable(),
    reason: z.string().max(MAX_REASON).nullable(),
    value: values,
    withdrawn: z.literal(true),
  })
  .partial()
  .refine(
    ({ approved, value, withdrawn }) => [approved, value, withdrawn].filter((one) => one !== undefined).length === 1,
    'needs exactly one of "approved", "value" and "withdrawn"',
  )

const query = z.object({
  user: z.string().trim().min(1).optional().describe('Locally, where nobody signs in: the person to act as.'),
})

function viewOf(reply: ApprovalReply & { askedOf?: string[] }): z.input<typeof request> {
  const { threadId, executionId, revision, form, requestedBy: asker, fields = [] } = reply
  return {
    id: requestIdOf(threadId, executionId, revision),
    kind: form ? 'form' : 'approval',
    name: reply.toolName,
    title: reply.displayName,
    text: form?.text ?? reply.summary,
    input: form ? undefined : reply.input,
    fields: fields.map(fieldView),
    requestedBy: asker && { id: asker.id, name: asker.name },
    askedOf: reply.askedOf,
    mayRepeat: reply.repeatsUnknown,
    expiresAt: form?.neverExpires ? undefined : reply.expiresAt,
  }
}

async function personOf({ user }: Caller, named: string | undefined, { engine }: App): Promise<User | undefined> {
  if (user && named)
    throw new HttpProblem(403, 'forbidden', 'Nobody can see or answer requests in the place of another.')
  return user ? engine.requests.asKnownInChats(user) : named ? { id: named } : undefined
}

function assertTaken({ problems, isStale }: Decided): void {
  if (isStale)
    throw new HttpProblem(409, 'request_changed', 'Another approver has changed this request. List it again.')
  if (problems) throw new HttpProblem(400, 'invalid_value', describeProblems(problems), {}, { fields: problems })
}

export const routes = [
  route({
    id: 'listRequests',
    summary: 'List the approvals and forms that wait for the caller',
    method: 'get',
    path: '/requests',
    access: asked,
    query,
    answer: z.object({ requests: z.array(request) }),
    async handle({ caller, query }, app) {
      const requests = await app.engine.requests.waitingFor(await personOf(caller, query.user, app))
      return { requests: requests.map(viewOf) }
    },
  }),
  route({
    id: 'answerRequest',
    summary: 'Decide an approval, fill in a form, or withdraw one’s own request',
    method: 'post',
    path: '/requests/{requestId}',
    access: asked,
    query,
    body: answerBody,
    answer: z.object({
      changed: z.boolean().describe('False if the request had ended, or the caller had approved already.'),
      status: z.enum(['open', 'approved', 'denied', 'answered', 'expired', 'withdrawn']),
    }),
    async handle({ caller, query, params: { requestId }, body }, app) {
      const [, threadId, executionId, revision] = /^([\w-]{1,256})\.([\w-]{1,256})\.(\d{1,6})$/.exec(requestId) ?? []
      if (!threadId || !executionId) throw executionNotFound(requestId)
      const person = await personOf(caller, query.user, app)
      const by = person ?? { operator: caller }
      const { approved = false, input, reason, value, withdrawn } = body
      const decision = { approved, input: input ?? undefined, reason: reason ?? undefined, revision: Number(revision) }
      const what = value ? { kind: 'form' as const, value } : { kind: 'approval' as const, ...decision }
      const decided = await app.engine.settle(
        threadId,
        withdrawn ? { kind: 'withdrawal', executionId, by } : { ...what, executionId, by },
      )
      assertTaken(decided)
      return { changed: decided.changed, status: decided.request.outcome?.decision ?? ('open' as const) }
    },
  }),
]
