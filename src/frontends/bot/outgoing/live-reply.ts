import { setTimeout as sleep } from 'node:timers/promises'
import { digest } from '../../../engine/door/ids'
import { DeliveryError, type LiveReply, type LiveTurn } from '../../../engine/ports'
import { clip, MIN_PART } from './split-text'
import { ranOutOfTime, removeMessage, STREAM_GAP_MS, withStreamInfo, type OpenStream, type Post } from './stream'

/** A turn that ends sooner sends nothing but its reply. */
const QUIET_MS = 250
/** Teams wants a second between a stream's requests, so an answer that arrives within this time is better sent whole. */
const AT_ONCE_MS = 20
const FIRST_SIGN_MS = 500
const CHUNK_EVERY_MS = 1500
/** An indicator fades, and only the answer to a request tells that Stop was pressed. */
const REPEAT_MS = 3000
const STREAM_LIFE_MS = 595_000
/** Teams takes 1 KB, and a character may need three bytes. */
const MAX_STATUS = 330
// An engine that never closes its indicator must not leave it running.
const LONGEST_MS = 15 * 60_000

const markOf = (text: string): { length: number; digest: string } => ({ length: text.length, digest: digest(text, 8) })

/** Shows a typing indicator or, where `streams` is set, the status and then the text so far. One request at a time. */
export class Live implements LiveReply {
  #text = ''
  #status = ''
  #stream: OpenStream | undefined
  #last = { text: '', at: 0 }
  #held = false
  #request: Promise<unknown> = Promise.resolve()
  #firstWordAt: number | undefined
  #noteWriting = (): void => undefined
  /** Resolves once the answer is seen to come piece by piece. Its first words then need not wait for the next look. */
  #writing: Promise<true> | undefined = new Promise((resolve) => (this.#noteWriting = () => resolve(true)))
  readonly #beganAt = Date.now()
  readonly #closed = new AbortController()

  constructor(
    private readonly post: Post,
    private streams: boolean,
    private readonly turn: LiveTurn,
    private readonly firstStatus = '',
  ) {
    const stream = turn.stream as OpenStream | undefined
    // A worker that died may have sent more than it stored, so its stream is only ended.
    this.#stream = stream && turn.lost ? { ...stream, progress: undefined } : structuredClone(stream)
    this.#run().catch(() => undefined)
  }

  update(text: string): void {
    this.#text = text
    const now = Date.now()
    this.#firstWordAt ??= now
    if (now - this.#firstWordAt >= AT_ONCE_MS && now - this.#beganAt >= QUIET_MS) this.#noteWriting()
  }

  status(text: string): void {
    this.#status = text
  }

  async hold(): Promise<OpenStream | undefined> {
    this.#held = true
    // Otherwise an indicator could arrive after the reply and stay on.
    await this.#request.catch(() => undefined)
    return structuredClone(this.#stream)
  }

  resume(): void {
    this.#held = false
  }

  close(): void {
    this.#closed.abort()
  }

  async #run(): Promise<void> {
    const endAt = Date.now() + LONGEST_MS
    for (let pause = FIRST_SIGN_MS; Date.now() < endAt;) {
      await this.#pause(pause)
      const next = this.#held ? Promise.resolve(100) : this.#next()
      this.#request = next
      pause = await next.catch((error: unknown) => {
        if (!(error instanceof DeliveryError) || error.kind !== 'retry') throw error
        // The reply itself needs what is left of the conversation's rate.
        return Math.min(Math.max(error.retryAfterMs ?? 0, REPEAT_MS), LONGEST_MS)
      })
    }
  }

  async #pause(ms: number): Promise<void> {
    const { signal } = this.#closed
    const sleeping = sleep(ms, undefined, { signal, ref: false })
    const mayBeginStream = this.streams && !this.#stream && ms === FIRST_SIGN_MS
    if (!mayBeginStream || !this.#writing) return sleeping
    if (await Promise.race([sleeping, this.#writing])) this.#writing = undefined
    signal.throwIfAborted()
  }

  /** Sends what is due, and gives the time to wait. */
  async #next(): Promise<number> {
    const now = Date.now()
    const chunk = this.#chunk()
    const isDue = now - this.#last.at >= REPEAT_MS || (chunk !== undefined && chunk.text !== this.#last.text)
    if (!isDue || now < (this.#stream?.notBefore ?? 0)) return FIRST_SIGN_MS
    this.#last = { text: chunk?.text ?? '', at: now }
    if (!chunk) {
      await this.post({ type: 'typing' }, { signal: AbortSignal.timeout(2000) })
      return FIRST_SIGN_MS
    }
    await this.#send(chunk.text, chunk.streamType)
    return CHUNK_EVERY_MS
  }

  #chunk(): { text: string; streamType: string } | undefined {
    const stream = this.#stream
    if (!this.streams || (stream && (!stream.progress || Date.now() > stream.until))) return undefined
    const text = this.#text.slice(0, MIN_PART).replace(/[\ud800-\udbff]$/, '')
    const shown = stream?.progress ?? markOf('')
    // Teams refuses a chunk that takes back what it has shown, and shows no status after text.
    if (markOf(text.slice(0, shown.length)).digest !== shown.digest) return undefined
    if (text.trim() !== '') return { text, streamType: 'streaming' }
    const status = clip(this.#status, MAX_STATUS) || (stream ? this.#last.text : this.firstStatus)
    return status ? { text: status, streamType: 'informative' } : undefined
  }

  async #send(text: string, streamType: string): Promise<void> {
    const before = this.#stream
    const until = Date.now() + STREAM_LIFE_MS
    const sequence = (before?.progress?.sequence ?? 0) + 1
    // A request that gets no answer may have arrived, so its number and its text count from now.
    const progress = { sequence, ...markOf(streamType === 'streaming' ? text : '') }
    if (before) before.progress = progress
    try {
      const chunk = withStreamInfo(
        { type: 'typing', text },
        { streamId: before?.id, streamType, streamSequence: sequence },
      )
      const { id } = await this.post(chunk, { signal: AbortSignal.timeout(3000) })
      if (id && !before) await this.#begin({ id, notBefore: Date.now() + STREAM_GAP_MS, until, progress })
    } catch (error) {
      if (!(error instanceof DeliveryError) || error.kind === 'retry' || error.kind === 'gone') throw error
      if (error.kind === 'stopped') return await this.#stop()
      if (before) Object.assign(before, { progress: undefined, until: ranOutOfTime(error) ? 0 : before.until })
    } finally {
      if (before) before.notBefore = Date.now() + STREAM_GAP_MS
      // Without an id there is no stream to go on with, and a second start would show the text twice.
      if (!this.#stream) this.streams = false
    }
  }

  async #begin(stream: OpenStream): Promise<void> {
    this.#stream = stream
    if (await this.turn.onStream(structuredClone(stream))) return
    // Another worker has the turn, and knows nothing of this stream.
    this.#stream = undefined
    this.close()
    await removeMessage(this.post, stream.id, AbortSignal.timeout(3000))
  }

  async #stop(): Promise<void> {
    this.#stream = undefined
    this.close()
    await this.turn.onStop()
  }
}
