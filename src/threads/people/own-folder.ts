// Where a person's `userStorage` and memory lie in the agent's data.
import type { Head } from '../../record/head'
import { API_CHANNELS, digest, normalUserId } from '../../record/names'
import type { User } from '../../record/views'

/** It is not under `users/<id>/`, which tools read for whoever declares that id. */
export const ownFoldersOf = (userId: string): string => `turnkeep/people/${digest(normalUserId(userId), 32)}/`

/** An Entra object id is the same person in every channel. Any other id means something only where it was given. */
export function ownFolder({ chat }: Head, user: User): string {
  const { user: owner, channelId = '' } = chat.conversation ?? {}
  // Not every activity carries all that is known of its sender.
  const entraId = user.aadObjectId ?? (owner?.id === user.id ? owner.aadObjectId : undefined)
  if (entraId) return `${ownFoldersOf(entraId)}entra/`
  return `${ownFoldersOf(user.id)}${API_CHANNELS.includes(channelId) ? 'api' : digest(channelId, 8)}/`
}
