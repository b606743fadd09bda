import type { Citation } from '../../engine/ports'
import { CITED } from '../../engine/replies/sources'

export type Annotation =
  | { type: 'url_citation'; url: string; title: string; start_index: number; end_index: number }
  | { type: 'file_citation'; file_id: string; filename: string; index: number }

/** One for each place where the text cites a source. OpenAI's nearest kind for a source with no URL is a file. */
export function annotationsOf(text: string, citations: Citation[]): Annotation[] {
  if (citations.length === 0) return []
  const sources = new Map(citations.map((citation) => [citation.number, citation]))
  return [...text.matchAll(CITED)].flatMap(({ 0: mark, 1: numbers = '', index }) =>
    numbers
      .split(/[,;]/)
      .flatMap((number) => sources.get(Number(number)) ?? [])
      .map(({ number, title, url }) =>
        url
          ? { type: 'url_citation', url, title, start_index: index, end_index: index + mark.length }
          : { type: 'file_citation', file_id: `source_${number}`, filename: title, index },
      ),
  )
}
