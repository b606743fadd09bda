// The thread's turns as a chat: each message of the user's with its answer, less those that were replaced. It is read
// from its end, so that a page costs the same however long the chat is.
import { z } from 'zod'
import { hasEnded, type Page, type Turn, type TurnRange } from '../../engine/door/door'
import { inputKey } from '../../engine/door/ids'
import { invalidCursor, PAGE_BYTES } from '../../threads/paging'

const TURNS_AT_ONCE = 16

/** Stored with each input. */
const chatMeta = z.union([
  z.object({
    messageId: z.string(),
    fingerprint: z.string(),
    hasFiles: z.boolean().optional(),
    fileBytes: z.number().optional(),
    /** Set if it takes the place of an earlier message: the input that first held that place, and its turn. */
    first: z.object({ key: z.string(), turn: z.number().optional() }).optional(),
  }),
  z.object({ decided: z.array(z.string()) }),
])

export type ChatMeta = z.infer<typeof chatMeta>

type Said = Extract<ChatMeta, { messageId: string }>
type First = NonNullable<Said['first']>

export interface Round {
  /** Absent if the agent spoke unasked. */
  said?: Said
  /** The turn that answered, and those that followed the user's decisions on its calls. */
  turns: [Turn, ...Turn[]]
}

/** A turn that an operator has run again has no key, and stands as if the agent had spoken unasked. */
export const metaOf = ({ meta, input }: { meta?: unknown; input?: Turn['input'] }): ChatMeta | undefined =>
  typeof input === 'number' ? undefined : chatMeta.safeParse(meta).data

/** An answer is named for its first input, so one that is made again is another message. */
export const answerId = (input: Turn['input']): string => `answer-${input}`

export function approvalsIn({ events, replies }: Turn): string[] {
  return [
    ...events.flatMap(({ event }) =>
      event.type === 'approval' && event.decision === 'requested' ? event.executionId : [],
    ),
    ...replies.flatMap((reply) => (reply.kind === 'approval' ? reply.executionId : [])),
  ]
}

/** The id under which a message is first submitted. */
export const firstIdOf = (messageId: string): string => JSON.stringify(['send', messageId])

/** The input that first held the place of this message, which may be its own. */
export function firstOf({ messageId, first }: Said, turn: Turn): First {
  const key = inputKey(firstIdOf(messageId))
  return first ?? { key, turn: turn.input === key ? turn.turn : undefined }
}

type ReadTurns = (range: TurnRange) => Promise<Turn[]>

/** Gives a chat's turns one by one, newest first. */
class Backwards {
  #ahead: Turn[] = []
  #hasEnded = false

  constructor(
    private readonly read: ReadTurns,
    private before: number | undefined,
  ) {}

  async peek(): Promise<Turn | undefined> {
    if (this.#ahead.length === 0 && !this.#hasEnded) {
      this.#ahead = await this.read({ limit: TURNS_AT_ONCE, before: this.before })
      this.#hasEnded = this.#ahead.filter(hasEnded).length < TURNS_AT_ONCE
      this.before = this.#ahead[0]?.turn
    }
    return this.#ahead.at(-1)
  }

  async next(): Promise<Turn | undefined> {
    return (await this.peek()) && this.#ahead.pop()
  }

  /** Passes over all that a message has replaced. Where the first one's turn was not noted, it must be searched for. */
  async skipPast({ key, turn }: First): Promise<void> {
    if (turn === undefined) {
      let skipped
      do skipped = await this.next()
      while (skipped && skipped.input !== key)
    } else {
      this.#ahead = this.#ahead.filter((ahead) => (ahead.turn ?? Infinity) < turn)
      this.before = Math.min(this.before ?? turn, turn)
    }
  }
}

/** A turn that follows a decision joins the round that asked. Without that round it goes to `left`, or has its own. */
function roundsOf(turns: Turn[], left?: Turn[]): Round[] {
  const rounds: Round[] = []
  const askedIn = new Map<string, Turn[]>()
  for (const turn of turns) {
    const meta = metaOf(turn)
    let joined = meta && 'decided' in meta ? (askedIn.get(meta.decided[0] ?? '') ?? left) : undefined
    if (joined) {
      joined.push(turn)
    } else {
      const round: Round = { said: meta && 'messageId' in meta ? meta : undefined, turns: [turn] }
      rounds.push(round)
      joined = round.turns
    }
    for (const id of approvalsIn(turn)) askedIn.set(id, joined)
  }
  return rounds
}

/**
 * The last rounds before the cursor, oldest first. Files end a page early. A cursor is the number of the turn to go back
 * from, followed by the numbers of later turns that belong to earlier rounds.
 */
export async function pageOfRounds(read: ReadTurns, limit: number, cursor?: string): Promise<Page<Round>> {
  if (cursor !== undefined && !/^\d{1,15}(\.\d{1,15}){0,500}$/.test(cursor)) throw invalidCursor()
  const [before, ...later] = cursor?.split('.').map(Number) ?? []
  const turns: Turn[] = []
  for (const turn of later) turns.push(...(await read({ limit: 1, before: turn + 1 })))

  const backwards = new Backwards(read, before)
  let [rounds, bytes] = [0, 0]
  let next: Turn | undefined
  while ((next = await backwards.peek())) {
    if ((rounds >= limit || bytes >= PAGE_BYTES) && hasEnded(next)) break
    await backwards.next()
    turns.unshift(next)
    for (const reply of next.replies) if (reply.kind === 'file') bytes += (reply.size * 4) / 3
    const meta = metaOf(next)
    if (meta && 'decided' in meta) continue
    rounds++
    if (!meta) continue
    // Release 2 did not note the size.
    bytes += meta.fileBytes ?? (meta.hasFiles ? PAGE_BYTES / 4 : 0)
    const first = firstOf(meta, next)
    if (first.key !== next.input) await backwards.skipPast(first)
  }
  if (!next || !hasEnded(next)) return { items: roundsOf(turns) }
  const left: Turn[] = []
  const items = roundsOf(turns, left)
  return { items, cursor: [next.turn + 1, ...left.flatMap((turn) => turn.turn ?? [])].join('.') }
}

/** From the newest round back, for as long as the caller goes on. */
export async function* roundsBack(read: ReadTurns): AsyncGenerator<Round> {
  let cursor: string | undefined
  // Most callers want the last, and a page reads one turn more than it gives.
  let limit = TURNS_AT_ONCE - 1
  do {
    const page = await pageOfRounds(read, limit, cursor)
    yield* page.items.reverse()
    cursor = page.cursor
    limit = 10 * TURNS_AT_ONCE - 1
  } while (cursor !== undefined)
}
