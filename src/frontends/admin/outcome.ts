import { z } from 'zod'
import { toJson } from '../../engine/door/content'
import type { Outcome, Repair } from '../../engine/door/door'
import { megabyte } from '../../http/input'
import { HttpProblem } from '../../http/problems'

/** The limit of a tool's result. */
export const OUTCOME_LIMIT = 16 * megabyte

export const outcomeBody = z.strictObject({
  result: z.unknown().optional().describe('What the call produced: any JSON.'),
  error: z
    .union([z.string(), z.record(z.string(), z.unknown())], { error: 'must be a text or an object.' })
    .nullish()
    .describe('Why it failed.'),
  status: z
    .string()
    .trim()
    .toLowerCase()
    .pipe(z.enum(['completed', 'failed']))
    .nullish()
    .describe('"completed" or "failed". It must agree with the rest.'),
})

export const resolutionBody = outcomeBody.extend({
  retry: z.boolean().nullish().describe('Run an unknown call again.'),
  ifUpdatedAt: z.iso
    .datetime({ offset: true })
    .nullish()
    .describe("The execution's updatedAt as it was shown. If it has changed since, nothing is done."),
})

const refusal = (detail: string): HttpProblem => new HttpProblem(400, 'invalid_request', detail)

/** An outcome counts once, so one that could be read two ways is refused. A null or empty field beside it is not. */
export function toOutcome({ result, error, status }: z.infer<typeof outcomeBody>): Outcome {
  const cause = typeof error === 'string' ? error.trim() : error && JSON.stringify(toJson(error, 'error'))
  if (cause || status === 'failed') {
    if (status === 'completed' || (result ?? null) !== null) {
      throw refusal('The request says both that the call completed and that it failed. Send "result" or "error".')
    }
    return { error: cause || 'The call failed.' }
  }
  if (result === undefined && !status) throw refusal('Send "result" if the call completed, or "error" if it failed.')
  return { result: result ?? null }
}

type Resolution = Extract<Repair, { kind: 'call' }>['resolution']

export function toResolution({ retry, ifUpdatedAt, ...outcome }: z.infer<typeof resolutionBody>): Resolution {
  const condition = ifUpdatedAt ? { ifUpdatedAt: Date.parse(ifUpdatedAt) } : {}
  if (!retry) return { ...toOutcome(outcome), ...condition }
  if (Object.values(outcome).some((value) => (value ?? '') !== '')) throw refusal('Send "retry" alone, or an outcome.')
  return { retry, ...condition }
}
