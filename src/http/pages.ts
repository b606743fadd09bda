// What all routes that list in pages take.
import { z } from 'zod'
import { hasCode } from '../errors'
import { wholeNumber } from './input'
import { HttpProblem } from './problems'

const MAX_PAGE_SIZE = 200

const limit = wholeNumber(1).transform((asked) => Math.min(asked, MAX_PAGE_SIZE))

export const listQuery = z.strictObject({ limit: limit.optional(), cursor: z.string().trim().optional() })

/** These lists pass their cursor on to storage, which refuses a wrong one in its own terms. */
export function blameCursor(error: unknown): never {
  if (!hasCode(error, 'invalid_option')) throw error
  throw new HttpProblem(400, 'invalid_cursor', 'Use the cursor of the page before, as it was, with the same filters.')
}
