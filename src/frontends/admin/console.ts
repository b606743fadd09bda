import { createHash } from 'node:crypto'
import { extname } from 'node:path'
import { z } from 'zod'
import { scopeToRequest } from '../../http/access/identity'
import { access } from '../../http/access/rules'
import { HttpProblem } from '../../http/problems'
import { routeWith } from '../../http/route'
import type { Site } from '../../http/site'

// Made by the build. This path leads there from src/, which a deployment is bundled from, and from dist/ alike.
// eslint-disable-next-line @typescript-eslint/no-require-imports
const assets = require('../../../dist/console/assets.json') as Record<string, string>

const mediaTypes = new Map([
  ['.js', 'text/javascript'],
  ['.css', 'text/css'],
  ['.svg', 'image/svg+xml'],
])

/** Signing in means fetching the issuer's configuration and tokens. */
const policy = ({ auth }: Site): string =>
  [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    `connect-src 'self'${auth ? ` ${new URL(auth.issuer).origin}` : ''}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // With no policy allowed, the browser refuses to turn any text into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; ')

const page = (folder: string): string => `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8" />
    <meta name="viewport" content="width=device-width, initial-scale=1" />
    <title>Turnkeep</title>
    <link rel="icon" href="${folder}icon.svg" />
    <link rel="stylesheet" href="${folder}app.css" />
    <script type="module" src="${folder}app.js"></script>
  </head>
  <body><noscript>The Turnkeep console needs JavaScript.</noscript></body>
</html>
`

const route = routeWith<Site>()

/** None of these holds any data, so none needs a key. */
export const routes = [
  route({
    id: 'getConsole',
    summary: "Get the console's page",
    method: 'get',
    path: '/console',
    access: access.anyone,
    // Relative links keep working under another route prefix.
    handle: ({ request }, site) =>
      file(request, site, 'text/html', page(new URL(request.url).pathname.endsWith('/') ? '' : 'console/')),
  }),

  route({
    id: 'getConsoleConfig',
    summary: 'Learn which functions are served, and how to sign in',
    method: 'get',
    path: '/console/config.json',
    access: access.anyone,
    answer: z.object({
      functions: z.array(z.string()),
      auth: z
        .object({ issuer: z.string(), clientId: z.string(), scope: z.string() })
        .optional()
        .describe('Absent while callers use keys.'),
    }),
    handle: (_call, { functions, auth }) => ({
      functions,
      auth: auth && { issuer: auth.issuer, clientId: auth.clientId, scope: scopeToRequest(auth) },
    }),
  }),

  route({
    id: 'getConsoleAsset',
    summary: "Get one of the console's files",
    method: 'get',
    path: '/console/{asset}',
    access: access.anyone,
    handle({ request, params: { asset } }, site) {
      const mediaType = Object.hasOwn(assets, asset) && mediaTypes.get(extname(asset))
      if (!mediaType) throw new HttpProblem(404, 'asset_not_found', 'The console has no such file.')
      return file(request, site, mediaType, assets[asset]!)
    },
  }),
]

function file(request: Request, site: Site, mediaType: string, body: string): Response {
  const etag = `"${createHash('sha256').update(body).digest('base64url')}"`
  const headers = {
    etag,
    'content-type': `${mediaType}; charset=utf-8`,
    'cache-control': 'no-cache',
    'content-security-policy': policy(site),
    'cross-origin-opener-policy': 'same-origin',
    'cross-origin-resource-policy': 'same-origin',
    'referrer-policy': 'same-origin',
    'x-content-type-options': 'nosniff',
  }
  return request.headers.get('if-none-match') === etag
    ? new Response(null, { status: 304, headers })
    : new Response(body, { headers })
}
