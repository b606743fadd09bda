import { z } from 'zod'

export const finding = z.object({
  status: z.enum(['ok', 'note', 'FAIL']),
  subject: z.string(),
  detail: z.string().describe('What happened. It never quotes a key or a connection string.'),
  fix: z.string().optional(),
})

export type Finding = z.infer<typeof finding>

/** The stream's first event. */
export const opening = z.object({ functions: z.array(z.string()).describe('The HTTP functions that the app serves.') })

/** No finding is sent sooner than this after the opening, so a caller can tell a stream from one that was held back. */
export const PAUSE_MS = 1000

/** A cold worker may take two minutes to start, and Azure ends a request at 230 seconds. */
export const WAIT_SECONDS = { usual: 150, most: 190 }
