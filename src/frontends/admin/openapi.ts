import { access } from '../../http/access/rules'
import { json } from '../../http/json'
import { openApiDocument } from '../../http/openapi'
import { routeWith } from '../../http/route'
import type { Site } from '../../http/site'

export const routes = [
  routeWith<Site>()({
    id: 'getOpenApi',
    summary: 'Describe the routes that are served',
    method: 'get',
    path: '/openapi.json',
    access: access.anyone,
    handle: async (_call, site) => json(openApiDocument(await site.routeGroups(), site.auth !== undefined)),
  }),
]
