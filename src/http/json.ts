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
