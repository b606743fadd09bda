// What each person's client last said of their time zone and language. Later turns, such as a reminder's, need it too.
import type { Client, Head } from '../../record/head'
import { digest } from '../../record/names'
import type { User } from '../../record/views'
import { isGuest } from './address'

/** Every write of the head carries the list, so a group keeps only its latest speakers. */
const MAX_CLIENTS = 10

const keyOf = (head: Head, user: User | undefined): string | undefined =>
  isGuest(head, user) ? digest(user?.id ?? '', 8, 'base64url') : undefined

export function clientOf(head: Head, user: User | undefined): Client {
  const key = keyOf(head, user)
  return head.chat.clients?.find(({ guest }) => guest === key) ?? {}
}

export function noteClient(head: Head, user: User | undefined, client: Client | undefined): void {
  if (!client) return
  const guest = keyOf(head, user)
  const others = (head.chat.clients ?? []).filter((other) => other.guest !== guest)
  head.chat.clients = [{ ...clientOf(head, user), ...client, guest }, ...others].slice(0, MAX_CLIENTS)
}
