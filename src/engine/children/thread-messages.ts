// Delivers the thread messages that go to a parent or a child, and the sign-ins that a child waits for.
import { resumeAfterSignIn } from '../../protocol/calls/resolutions'
import { dismiss, takeReport } from '../../protocol/children/parent'
import type { TurnChange } from '../../protocol/draft'
import { childIdFor } from '../../record/children'
import type { OutboxEntry } from '../../record/head'
import { writeTombstone } from '../../threads/erase'
import { asOutage, retry } from '../retry'
import type { Run } from '../run/run'
import type { Services } from '../services'
import { commitAndWake } from '../wake-ups'

type ThreadMessage = OutboxEntry & { kind: 'threadMessage' }

async function changeFor({ thread: { head, items } }: Run, message: ThreadMessage): Promise<TurnChange<void>> {
  const { parent } = head
  // A worker that has lost its lease may yet try to begin a child that is not there.
  if (!message.report || !parent)
    return (draft) => (draft.head.version.revision === 0 ? writeTombstone(draft) : dismiss(draft))
  const [report, cards] = await Promise.all([items.load(message.report), items.load(message.replies)])
  return (draft) => takeReport(draft, parent, report, cards)
}

/** A thread message is never given up. If this throws, the next worker delivers it. */
export async function deliverToThread(run: Run, message: ThreadMessage): Promise<void> {
  const { services } = run
  const change = await changeFor(run, message)
  await asOutage(retry({ clock: services.clock }, () => commitAndWake(services, message.destination, change)))
}

/** Runs what waits for this sign-in, in the thread and in those below it. Gives the number of calls. */
export async function signedIn(
  services: Services,
  threadId: string,
  userId: string,
  connection: string,
): Promise<number> {
  const { own, children } = await commitAndWake(services, threadId, (draft) => ({
    own: resumeAfterSignIn(draft, userId, connection),
    children: draft.head.ledger.open.filter(({ kind }) => kind === 'child').map(({ id }) => childIdFor(threadId, id)),
  }))
  const below = await Promise.all(children.map((childId) => signedIn(services, childId, userId, connection)))
  return below.reduce((sum, count) => sum + count, own)
}
