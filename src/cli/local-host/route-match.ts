/** Matches a path against a Functions route such as `threads/{*rest}` or `console/{asset?}`, and gives its parameters. */
export function matchRoute(route: string, path: string): Record<string, string> | undefined {
  const wanted = route.split('/').filter(Boolean)
  const given = path
    .replace(/^\/|\/$/g, '')
    .split('/')
    .map(decodeSegment)
  const params: Record<string, string> = {}

  for (const [at, part] of wanted.entries()) {
    const [, catchAll, name, pattern, optional] = /^\{(\*)?(\w+)(?::regex\((.*)\)|:[^?]*)?(\?)?\}$/.exec(part) ?? []
    const value = catchAll ? given.slice(at).join('/') : given[at]
    if (!name) {
      if (part.toLowerCase() !== value?.toLowerCase()) return undefined
    } else if (value) {
      if (pattern && !new RegExp(pattern, 'i').test(value)) return undefined
      params[name] = value
    } else if (!catchAll && !optional) {
      return undefined
    }
    if (catchAll) return params
  }
  return given.length <= wanted.length ? params : undefined
}

/** Like the platform, leaves a malformed escape as it stands. */
function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment)
  } catch {
    return segment
  }
}
