// Turnkeep speaks to the model in the user's role, the one role that every model takes at any point. A mark tells its
// words from everyone else's, so nobody else may write it.

export const MARK = '[Turnkeep]'

const BRACKETED = /[[［【]([^[［【\]］】]{8,})[\]］】]/gu

/** The mark, and what a model would read as the mark, gets round brackets. */
export function withoutMark(text: string): string {
  return text.replace(BRACKETED, (whole, inner: string) => {
    const letters = inner.replace(/[\s\p{Cf}]/gu, '').normalize('NFKC')
    return letters.toLowerCase() === 'turnkeep' ? `(${inner})` : whole
  })
}
