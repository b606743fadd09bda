/** A tool may have acted already. With no `tool`, any may have. */
export interface Doubt {
  tool?: string
  /** The hash of the act's `onceKey`. */
  once?: string
  /** It is not forgotten when the next message begins. One that a task has left ends when a repeat is approved. */
  lasting?: true | 'untilRepeated'
}
