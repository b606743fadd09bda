import { randomUUID } from 'node:crypto'
import type { Storage } from '@microsoft/agents-hosting'
import type { HostedTurn } from '../../../agent/agent'
import { TurnkeepError } from '../../../errors'
import { currentHost, type Host } from '../host'
import { Scope } from '../scope'
import { DraftStorage } from './draft-storage'
import { applyWrites, writeId } from './shared-writes'

const ATTEMPTS = 20

export function draftOn(host: Host, own?: HostedTurn): DraftStorage {
  return new DraftStorage({ storage: host.app.dataStorage, stateOf: (threadId) => host.stateOf(threadId), own })
}

function use<T>(call: (draft: DraftStorage) => Promise<T>): Promise<T> {
  const scope = Scope.current()
  return scope ? scope.needs(call(scope.draft)) : useAtOnce(call)
}

/** Outside a turn each call stands alone, as it does with any other provider. */
async function useAtOnce<T>(call: (draft: DraftStorage) => Promise<T>): Promise<T> {
  const host = await currentHost()
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const draft = draftOn(host)
    const result = await call(draft)
    const { writes } = await draft.close()
    const id = randomUUID()
    if (await applyWrites(host.app.dataStorage, writes, writeId(id, id))) return result
  }
  throw new TurnkeepError('shared_state_contended', `Others changed the item ${ATTEMPTS} times. Try again.`)
}

/**
 * The `Storage` for a hosted bot's `AgentApplication`, `ConversationState` and `UserState`. A turn may save twice, or
 * delete and save again. Conversation state has no other writer, so its `eTag` is always `*`. Any other item lies in
 * data storage under the SDK's own key, with a `$turnkeep` property that the bot does not see and that no other writer
 * may drop. Once deleted, it stays for seven days with nothing but that property.
 */
export const botStorage: Storage = {
  read: (keys) => use((draft) => draft.read(keys)),
  write: (changes) => use((draft) => draft.write(changes)),
  delete: (keys) => use((draft) => draft.delete(keys)),
}
