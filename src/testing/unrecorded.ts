/**
 * What an outside service has done and no commit has recorded yet. After a fault the engine asks again,
 * as it promises to. The kit then gives the same answer, so that a test need not allow for a reply that comes twice or
 * a script that skips a line.
 */
export class Unrecorded<Answer> {
  #entries: { question: string; threadId: string | undefined; answer: Answer; heard: boolean }[] = []

  /** The answer that this question got before, or else a new one. */
  async once(question: string, threadId: string | undefined, ask: () => Answer | Promise<Answer>): Promise<Answer> {
    const earlier = this.#entries.find((entry) => entry.question === question && !entry.heard)
    if (earlier) return earlier.answer
    const answer = await ask()
    this.#entries.push({ question, threadId, answer, heard: false })
    return answer
  }

  /** The engine has the answer, so its next commit holds it. */
  heard(question: string): void {
    const entry = this.#entries.find((other) => other.question === question && !other.heard)
    if (entry) entry.heard = true
  }

  committed(threadId: string): void {
    this.#entries = this.#entries.filter((entry) => !entry.heard || (entry.threadId ?? threadId) !== threadId)
  }

  /** What the engine had heard and not committed is gone. */
  interrupted(): void {
    for (const entry of this.#entries) entry.heard = false
  }
}
