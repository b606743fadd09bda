// A person's own chat ties their id in a channel to their Entra object id. Where they have none, these items do.
import { FORMAT } from '../../record/head'
import { digest, normalUserId } from '../../record/names'
import type { User } from '../../record/views'
import type { StorageV2 } from '../../storage/contract'

export interface Alias {
  id: string
  channelId?: string
}

export const aliasesPrefix = (userId: string): string => `aliases/${digest(normalUserId(userId), 24)}/`

/** Writes only what is missing. An instance remembers nothing of it, since the person may have been erased elsewhere. */
export async function noteAliases(storage: StorageV2, user: User | undefined, channelId?: string): Promise<void> {
  if (!user?.aadObjectId || normalUserId(user.aadObjectId) === normalUserId(user.id)) return
  const keyOf = (from: string, to: string): string => aliasesPrefix(from) + digest([normalUserId(to), channelId], 16)
  const aliases = {
    [keyOf(user.id, user.aadObjectId)]: { format: FORMAT, id: user.aadObjectId, channelId },
    [keyOf(user.aadObjectId, user.id)]: { format: FORMAT, id: user.id, channelId },
  }
  const stored = await storage.read(Object.keys(aliases))
  if ([...stored].some(({ value }) => !value)) await storage.write(aliases)
}
