import type { ToolContext } from 'turnkeep'

interface Ticket {
  id: string
  title: string
  openedAt: string
}

type Asker = Pick<ToolContext, 'user' | 'threadId' | 'storage'>

/** What is kept under `users/<id>/` is exported and erased with that person. The HTTP API's turns have no user. */
export function folderOf({ user, threadId }: Asker): string {
  return user ? `users/${encodeURIComponent(user.id)}/` : `threads/${threadId}/`
}

export async function openTicket(asker: Asker, title: string, idempotencyKey: string): Promise<Ticket> {
  const ticket = { id: `T-${idempotencyKey.slice(-6).toUpperCase()}`, title, openedAt: new Date().toISOString() }
  // Named after the execution, so that running it again writes the same ticket and not a second one.
  await asker.storage.write({ [`${folderOf(asker)}tickets/${idempotencyKey}`]: ticket })
  return ticket
}

export async function ticketsOf(asker: Asker): Promise<Ticket[]> {
  const tickets: Ticket[] = []
  let cursor: string | undefined
  do {
    const page = await asker.storage.list(`${folderOf(asker)}tickets/`, { cursor })
    for (const { value } of await asker.storage.read<Ticket>(page.keys)) if (value) tickets.push(value)
    cursor = page.cursor
  } while (cursor !== undefined)
  return tickets.sort((a, b) => a.openedAt.localeCompare(b.openedAt))
}
