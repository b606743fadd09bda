import type { Door } from '../../engine/door/door'
import type { Caller } from './rules'

/** An id that a caller chose, such as a chat's or an idempotency key, made theirs alone. */
export const ownId = ({ user }: Caller, id: string): string => (user ? JSON.stringify([user.id, id]) : id)

/**
 * Whether a caller may talk in a thread, or read it as a conversation of theirs. No role widens this. Answer a
 * refusal as if the thread did not exist.
 */
export async function owns({ user }: Caller, engine: Door, threadId: string): Promise<boolean> {
  return !user || (await engine.threads.get(threadId))?.user?.id === user.id
}
