import { rate } from '../../protocol/inputs/ratings'
import { updateIndex } from '../../record/indexes/index-writes'
import type { Rating } from '../../record/views'
import { ownEntries } from '../../record/work'
import type { Services } from '../services'
import { commitAndWake } from './outside-commit'

const PAUSE_MS = 100

/** A message can be rated before the commit that records its id has landed, so this waits for one that is on its way. */
export async function rateMessage(
  services: Services,
  threadId: string,
  messageId: string,
  { rating, withinMs }: { rating: Omit<Rating, 'time'>; withinMs: number },
): Promise<boolean> {
  const { clock, log, records } = services
  const until = clock.now() + withinMs
  for (let pause = PAUSE_MS; ; pause *= 2) {
    const { rated, isSending } = await commitAndWake(services, threadId, async (draft) => ({
      rated: await rate(draft, messageId, rating),
      isSending: ownEntries(draft.head).length > 0,
    }))
    if (rated) {
      // So that it is listed at once. If this fails, the wake-up comes back to it.
      await updateIndex(records, await records.read(threadId)).catch(() => undefined)
      return true
    }
    if (!isSending || clock.now() + pause > until) break
    await clock.sleep(pause)
  }
  log('warn', 'rating.unmatched', { threadId })
  return false
}
