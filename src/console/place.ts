import { Store } from './store'

/** Where the operator is. It lives in the fragment, which reaches no server log. */
export interface Place {
  path: string[]
  query: URLSearchParams
}

function read(): Place {
  const [path = '', query] = location.hash.replace(/^#\/?/, '').split('?')
  try {
    return { path: path.split('/').map(decodeURIComponent), query: new URLSearchParams(query) }
  } catch {
    return { path: [path], query: new URLSearchParams() }
  }
}

export const place = new Store(read())
addEventListener('hashchange', () => place.set(read()))

/** Goes there at once, and leaves nothing for Back to return to. */
export function redirect(link: string): void {
  history.replaceState(null, '', link)
  place.set(read())
}

export function threadLink(id: string, turn?: number): string {
  return `#/threads/${encodeURIComponent(id)}${turn ? `?turn=${turn}` : ''}`
}

export const taskLink = (id: string): string => `#/tasks/${encodeURIComponent(id)}`

export const personLink = (id: string): string => `#/people?${new URLSearchParams({ id })}`

export const chatLink = (id: string): string => `#/chat/${encodeURIComponent(id)}`

/** The present address, with other values for one of its parameters. */
export function linkWith(name: string, values: string[]): string {
  const query = new URLSearchParams(place.value.query)
  query.delete(name)
  for (const value of values) query.append(name, value)
  return `${location.hash.split('?')[0]}${query.size > 0 ? `?${query}` : ''}`
}

/** Gives a form's handler, which goes to the first page of that list with the form's fields as its filters. */
export const filterBy =
  (list: string) =>
  (event: Event): void => {
    event.preventDefault()
    const fields = [...new FormData((event.currentTarget as HTMLElement).closest('form')!)]
    const query = new URLSearchParams(
      fields.map(([name, value]) => [name, (value as string).trim()]).filter(([, value]) => value),
    )
    location.hash = `#/${list}${query.size > 0 ? `?${query}` : ''}`
  }
