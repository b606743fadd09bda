/** Something that has put text before the model which the asker did not write. */
export interface Origin {
  kind: 'tool' | 'source' | 'file' | 'operation' | 'person'
  /** The name of the tool, the source, the file or the person. Outsiders choose some of these, so it is data. */
  name: string
}

/** `userId` is that of a person who spoke, to whom their own words are no outside text. */
export type StoredOrigin = Origin & { userId?: string }
