import { errorCode } from '../../errors'
import { inOrder, type TurnChange } from '../../protocol/draft'
import { LeaseLostError } from '../../protocol/lease'
import { keepShownWords, keepStream, stopFromStream } from '../../protocol/turns/stop'
import type { ActiveTurn, InputBody } from '../../record/head'
import type { Thread } from '../../record/thread'
import { ownEntries } from '../../record/work'
import type { Shown } from '../live-turns'
import type { LiveReply, LiveTurn } from '../ports'
import type { Services } from '../services'
import { commitAndWake } from '../wake-ups'

interface Owner {
  readonly thread: Thread
  save<T>(change: TurnChange<T>): Promise<T>
}

/** Shows a turn's text as it grows, to a caller who waits on this instance or in the channel. */
export class LiveText {
  #key: string | number | undefined
  #turn: number | undefined
  #reply: Promise<LiveReply | undefined> | undefined
  #holds = 0
  /** What has been shown of the model's present step, which no commit holds yet. */
  #unstored = ''

  constructor(
    private readonly services: Services,
    private readonly owner: Owner,
  ) {}

  open({ id, head }: Thread, active: ActiveTurn, { replyTo }: InputBody): void {
    const { input, turn } = active
    if (turn !== owned(this.owner)) return
    this.#key = input.key || turn
    this.#turn = turn
    if (input.deadline !== undefined || input.stop || !head.chat.address || head.chat.uninstalled) return
    // A sub-agent speaks to its parent.
    if (head.parent) return
    // A stream would overtake the replies that are still to be sent.
    if (ownEntries(head).length > 0) return
    const address = { ...head.chat.address, ...replyTo }
    this.#reply ??= this.services.channel.live?.(address, this.#liveTurn(id, active)).catch(() => undefined)
  }

  /** `text` is all of the reply so far, and `ofStep` is the part of it that the model is writing. */
  update(text: string, ofStep: string): void {
    this.#unstored = ofStep
    this.#show({ liveText: text })
    void this.#reply?.then((reply) => reply?.update(text))
  }

  status(text: string): void {
    this.#show({ toolStatus: text })
    void this.#reply?.then((reply) => reply?.status?.(text))
  }

  /**
   * A commit that may end the turn or hand it over. The channel is silent meanwhile, so the stream is stored exactly as
   * it stands, and a Stop that it has just heard of comes first.
   */
  async save<T>(change: TurnChange<T>): Promise<T> {
    const turn = this.#turn
    const words = this.#unstored
    this.#unstored = ''
    const reply = this.#reply && (await this.#reply)
    this.#holds++
    try {
      const stream = reply && (await reply.hold())
      return await this.owner.save(
        inOrder(
          reply && ((draft) => keepStream(draft, turn, stream)),
          words.trim() === '' ? undefined : (draft) => keepShownWords(draft, turn, words),
          change,
        ),
      )
    } finally {
      this.#holds--
      if (owned(this.owner) !== this.#turn) this.close()
      else if (this.#holds === 0) reply?.resume()
    }
  }

  close(): void {
    this.#show(undefined)
    void this.#reply?.then((reply) => reply?.close())
    this.#reply = this.#key = this.#turn = undefined
  }

  #show(change: Shown | undefined): void {
    if (this.#key) this.services.liveTurns.show(this.owner.thread.id, this.#key, change)
  }

  #liveTurn(threadId: string, { turn, stream }: ActiveTurn): LiveTurn {
    const warn = (event: string, error: unknown): void =>
      this.services.log('warn', event, { threadId, turn, error: errorCode(error) })
    return {
      stream: stream?.state,
      lost: stream?.lost,
      onStream: async (state) => {
        try {
          await this.owner.save((draft) => keepStream(draft, turn, state))
        } catch (error) {
          if (error instanceof LeaseLostError) return false
          // The turn's next commit stores it.
          warn('stream.unsaved', error)
        }
        return true
      },
      onStop: async () => {
        await commitAndWake(this.services, threadId, (draft) => stopFromStream(draft, turn)).catch((error: unknown) =>
          warn('stop.failed', error),
        )
      },
    }
  }
}

/** The turn that a worker is running, unless it has given the thread up. */
function owned({ thread: { head } }: Owner): number | undefined {
  return head.work.lease && head.active?.turn
}
