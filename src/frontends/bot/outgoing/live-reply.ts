import { setTimeout as sleep } from 'node:timers/promises'
import { DeliveryError, type LiveReply } from '../../../engine/ports'
import { MIN_PART } from './split-text'

/** What the final message needs to end a stream, on whichever instance sends it. */
export interface OpenStream {
  id: string
  notBefore: number
  until: number
}

export type Post = (activity: Record<string, unknown>, signal: AbortSignal) => Promise<{ id?: string }>

// A turn that ends sooner sends nothing but its reply.
const FIRST_SIGN_MS = 500
const TYPING_EVERY_MS = 3000
const CHUNK_EVERY_MS = 1500
// Teams wants a second between a stream's requests, and ends a stream after two minutes.
const STREAM_GAP_MS = 1050
const STREAM_LIFE_MS = 115_000
// An engine that never closes its indicator must not leave it running.
const LONGEST_MS = 15 * 60_000

/** Shows a typing indicator and, where `streams` is set, the text so far. One request at a time. */
export class Live implements LiveReply {
  private text = ''
  private shown = ''
  private sequence = 0
  private stream?: OpenStream
  private typedAt = 0
  private readonly closed = new AbortController()
  private readonly running: Promise<void>

  constructor(
    private readonly post: Post,
    private streams: boolean,
  ) {
    this.running = this.run().catch(() => undefined)
  }

  update(text: string): void {
    this.text = text
  }

  async close(): Promise<OpenStream | undefined> {
    this.closed.abort()
    // Otherwise an indicator could arrive after the reply and stay on.
    await this.running
    return this.stream
  }

  private async run(): Promise<void> {
    const endAt = Date.now() + LONGEST_MS
    for (let pause = FIRST_SIGN_MS; Date.now() < endAt;) {
      await sleep(pause, undefined, { signal: this.closed.signal, ref: false })
      pause = await this.next().catch((error: unknown) => {
        if (!(error instanceof DeliveryError) || error.kind !== 'retry') throw error
        // The reply itself needs what is left of the conversation's rate.
        return Math.min(Math.max(error.retryAfterMs ?? 0, TYPING_EVERY_MS), LONGEST_MS)
      })
    }
  }

  /** Sends what is due, and gives the time to wait. */
  private async next(): Promise<number> {
    const text = this.text.slice(0, MIN_PART).replace(/[\ud800-\udbff]$/, '')
    // Teams refuses a chunk that takes back what it has shown.
    if (this.stream && (!text.startsWith(this.shown) || Date.now() > this.stream.until)) this.streams = false
    if (this.streams && text !== this.shown && text.trim() !== '') {
      await this.sendChunk(text)
      return CHUNK_EVERY_MS
    }
    if (!(this.streams && this.stream) && Date.now() - this.typedAt >= TYPING_EVERY_MS) {
      this.typedAt = Date.now()
      await this.post({ type: 'typing' }, AbortSignal.timeout(2000))
    }
    return FIRST_SIGN_MS
  }

  private async sendChunk(text: string): Promise<void> {
    const until = Date.now() + STREAM_LIFE_MS
    const info = { streamId: this.stream?.id, streamType: 'streaming', streamSequence: ++this.sequence }
    try {
      const { id } = await this.post({ type: 'typing', text, ...streamFields(info) }, AbortSignal.timeout(3000))
      if (id) this.stream ??= { id, notBefore: 0, until }
      this.shown = text
    } catch (error) {
      if (error instanceof DeliveryError && error.kind !== 'refused') throw error
      this.streams = false
    } finally {
      // Without an id there is no stream to go on with, and a second start would show the text twice.
      if (this.stream) this.stream.notBefore = Date.now() + STREAM_GAP_MS
      else this.streams = false
    }
  }
}

/** Ends the stream with the whole message. False if Teams will not have it, so that an ordinary message is needed. */
export async function endStream(
  post: Post,
  stream: OpenStream,
  message: object,
  signal: AbortSignal,
): Promise<boolean> {
  if (Date.now() > stream.until) return false
  await sleep(Math.min(Math.max(0, stream.notBefore - Date.now()), STREAM_GAP_MS), undefined, { signal })
  try {
    await post({ ...message, ...streamFields({ streamId: stream.id, streamType: 'final' }) }, signal)
    return true
  } catch (error) {
    if (error instanceof DeliveryError && error.kind === 'refused') return false
    throw error
  }
}

const streamFields = (info: object): object => ({ entities: [{ type: 'streaminfo', ...info }], channelData: info })
