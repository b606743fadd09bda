import type { Message, Origin } from '../views'
import type { Payload, SegmentLog } from './log'

/** A message of plain text as it is, and any other as JSON text or, if it holds bytes or URLs, as the codec's. */
export type StoredMessage = (Message & { files?: StoredFile[] }) | string

/**
 * A part of the history that the model refuses, by its message's position: all that is sealed up to that message, one of
 * its files, counted from the last, or the message itself.
 */
export type Omission = `sealed ${number}` | `file ${number}.${number}` | `message ${number}`

/** A file that someone sent: its bytes in base64, or why it was left out. */
export interface StoredFile {
  name?: string
  contentType: string
  size?: number
  /** Tells a file that a caller sends again. */
  hash?: string
  data?: Payload<string>
  /** In place of `data`: the path of the item in which an earlier task of the conversation keeps the bytes. */
  sharedAt?: string
  leftOut?: string
}

/** A value as the codec gives it, before it is stored. */
export interface EncodedState {
  text: string
  /** The registered types that it holds. */
  types: string[]
}

export interface StoredState {
  encoded: Payload<unknown>
  /** Tells an unchanged state without loading it. */
  hash: string
  types?: string[]
}

/** `userId` is that of a person who spoke, to whom their own words are no outside text. */
export type StoredOrigin = Origin & { userId?: string }

export interface StoredCheckpoint {
  id: string
  turn: number
  at: number
  state?: StoredState
  /** Its history is the messages of that edition, up to that position. */
  edition: number
  position: number
  /** Those of its history. */
  origins?: StoredOrigin[]
  /** That edition, if it has been replaced while this was the latest checkpoint. */
  replaced?: SegmentLog<StoredMessage>
}
