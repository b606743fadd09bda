import { errorCode } from '../errors'
import { stopTurn } from '../protocol/stop'
import type { ActiveTurn, InputBody } from '../record/head'
import type { Thread } from '../record/thread'
import { ownParcels } from '../record/work'
import { commitAndWake } from './intake/outside-commit'
import type { LiveReply } from './ports'
import type { Services } from './services'

/** Shows a turn's text as it grows, to a caller who waits on this instance or in the channel. Nothing is stored. */
export class LiveText {
  #topic: string | undefined
  #reply: Promise<LiveReply | undefined> | undefined

  constructor(private readonly services: Services) {}

  open({ id, head }: Thread, { input, turn }: ActiveTurn, { replyTo }: InputBody): void {
    this.#topic = `${id}/${input.key}`
    if (input.deadline !== undefined || !head.chat.address || head.chat.uninstalled) return
    // A sub-agent speaks to its parent.
    if (head.parent) return
    // It would overtake the replies that are still to be sent.
    if (ownParcels(head).length > 0) return
    const { channel, log } = this.services
    const onStop = (): void =>
      void commitAndWake(this.services, id, (draft) => stopTurn(draft, { turn }, 'user')).catch((error: unknown) =>
        log('warn', 'stop.failed', { threadId: id, turn, error: errorCode(error) }),
      )
    this.#reply ??= channel.live?.({ ...head.chat.address, ...replyTo }, { onStop }).catch(() => undefined)
  }

  update(text: string): void {
    if (this.#topic) this.services.texts.emit(this.#topic, text)
    void this.#reply?.then((reply) => reply?.update(text))
  }

  status(text: string, executionId: string): void {
    if (this.#topic) this.services.statuses.emit(this.#topic, text, executionId)
    void this.#reply?.then((reply) => reply?.status?.(text))
  }

  /** Gives what the channel needs to end its stream with the final reply. */
  async close(): Promise<unknown> {
    const reply = this.#reply
    this.#reply = this.#topic = undefined
    return (await reply)?.close().catch(() => undefined)
  }
}
