// Delivers the thread messages that go to a parent or a child, and the sign-ins that a child waits for.
import { resumeAfterSignIn } from '../../protocol/calls/resolutions'
import { takeReport } from '../../protocol/children/parent'
import type { TurnChange } from '../../protocol/draft'
import type { OutboxEntry } from '../../record/head'
import { dismissOrForbid } from '../../threads/erase'
import { asOutage, retry } from '../retry'
import type { Run } from '../run/run'
import type { Services } from '../services'
import { taskMessage } from '../tasks/task-tool'
import { commitAndWake } from '../wake-ups'

type ThreadMessage = OutboxEntry & { kind: 'threadMessage' }

async function changeFor({ thread }: Run, message: ThreadMessage): Promise<TurnChange<void>> {
  if (message.task) return taskMessage(thread, message.task)
  const { head, items } = thread
  const { parent } = head
  if (!message.report || !parent) return dismissOrForbid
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
  const { own, children } = await commitAndWake(services, threadId, (draft) =>
    resumeAfterSignIn(draft, userId, connection),
  )
  const below = await Promise.all(children.map((childId) => signedIn(services, childId, userId, connection)))
  return below.reduce((sum, count) => sum + count, own)
}
