export type HeaderFields = Record<string, string>

export function json(body: unknown, status = 200, headers: HeaderFields = {}): Response {
  return new Response(JSON.stringify(body), {
    status,
    headers: {
      'content-type': 'application/json',
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
      ...headers,
    },
  })
}

const MAX_DEPTH = 100
export const TOO_DEEP = `is nested more than ${MAX_DEPTH} levels deep`

/** The SDKs walk a body by recursion, so a very deep one would overflow the stack. */
export function isShallow(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return true
  return depth < MAX_DEPTH && Object.values(value).every((child) => isShallow(child, depth + 1))
}
