// The package's own validators are not used: they insist on a content type, and read a body of any size. So it is
// loaded only to describe the routes, and no other request pays for it.
import { createRoute, OpenAPIHono, type RouteConfig } from '@hono/zod-openapi'
import { z } from 'zod'
import type { Access } from './access/rules'
import { problemJson, type ErrorFormat } from './problems'
import type { Route, RouteGroup } from './route'

const refusals = {
  400: 'The request is not valid. Nothing was changed.',
  413: 'A size limit was passed. Nothing was changed.',
  503: 'Storage is not available.',
  default: 'Any other problem.',
}

/** The OpenAPI 3.1 description of the routes, made from their declarations. */
export function openApiDocument(groups: RouteGroup<never>[], signsIn: boolean): object {
  const api = new OpenAPIHono()
  const registry = api.openAPIRegistry
  registry.registerComponent('securitySchemes', 'functionKey', {
    type: 'apiKey',
    in: 'header',
    name: 'x-functions-key',
  })
  registry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer', bearerFormat: 'JWT' })
  for (const { routes, errors = problemJson } of groups) {
    for (const route of routes) {
      if (route.answer || route.status || route.otherAnswers) registry.registerPath(describe(route, errors, signsIn))
    }
  }
  return api.getOpenAPI31Document({
    openapi: '3.1.0',
    info: { title: 'Turnkeep', version: '1' },
    servers: [{ url: '/api' }],
  })
}

function describe(route: Route<never>, errors: ErrorFormat, signsIn: boolean): RouteConfig {
  const { id, summary, method, path, access, query, headers, body, status = 200, answer, otherAnswers } = route
  const names = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => [name, z.string()] as const)
  const problem = contentOf({ [errors.mediaType]: errors.schema })
  const security = securityOf(access.name, signsIn)
  return createRoute({
    operationId: id,
    summary,
    method,
    path,
    security,
    'x-access': access.name,
    request: {
      params: z.object({ ...Object.fromEntries(names), ...route.params?.shape }),
      query,
      headers,
      body: body && { required: body.type !== 'optional', content: contentOf({ 'application/json': body }) },
    },
    responses: {
      [status]: {
        description: 'Done.',
        content: contentOf({ ...(answer && { 'application/json': answer }), ...otherAnswers }),
      },
      ...(security.length > 0 && { 401: { description: 'The key or the token is missing or wrong.' } }),
      ...Object.fromEntries(
        Object.entries(refusals).map(([code, description]) => [code, { description, content: problem }]),
      ),
    },
  })
}

function securityOf(rule: Access['name'], signsIn: boolean): Record<string, string[]>[] {
  if (rule === 'anyone') return []
  return rule === 'botService' || (signsIn && rule !== 'key') ? [{ token: [] }] : [{ functionKey: [] }]
}

const contentOf = (schemas: Record<string, z.ZodType>): Record<string, { schema: z.ZodType }> =>
  Object.fromEntries(Object.entries(schemas).map(([mediaType, schema]) => [mediaType, { schema }]))
