import type { HttpMethod } from '@azure/functions'
import type { RouteGroup } from '../http/route'
import type { Site } from '../http/site'
import type { Runtime } from './runtime'

/** The HTTP functions that an app may leave out. */
export type RouteName =
  | 'messages'
  | 'storageGateway'
  | 'responses'
  | 'threads'
  | 'users'
  | 'operations'
  | 'proactive'
  | 'requests'
  | 'tasks'
  | 'a2a'
  | 'a2aCard'
  | 'mcp'
  | 'console'
  | 'openApi'
  | 'health'
  | 'chat'
  | 'controls'
  | 'turnkeepDoctor'

export type HttpFunction = {
  name: RouteName
  /** Below the route prefix, in the platform's syntax. */
  route: string
  methods: HttpMethod[]
  /** When the platform asks for the function's key. Each route has its own access rule besides. */
  key: 'always' | 'unlessSignIn' | 'never'
} & ({ load(): Promise<RouteGroup<Runtime & { site: Site }>> } | { loadStatic(): Promise<RouteGroup<Site>> })

/** Each loads its routes on its own first request. */
// prettier-ignore
export const httpFunctions: readonly HttpFunction[] = [
  { name: 'messages', route: 'messages', methods: ['POST'], key: 'never', load: () => import('../frontends/bot/messages-route') },
  { name: 'proactive', route: 'proactive', methods: ['POST'], key: 'always', load: () => import('../frontends/bot/proactive-route') },
  { name: 'responses', route: 'v1/{*rest}', methods: ['GET', 'POST', 'DELETE'], key: 'unlessSignIn', load: () => import('../frontends/responses/routes') },
  { name: 'chat', route: 'chat/{*rest}', methods: ['GET', 'POST'], key: 'unlessSignIn', load: () => import('../frontends/chat/routes') },
  { name: 'requests', route: 'requests/{requestId?}', methods: ['GET', 'POST'], key: 'unlessSignIn', load: () => import('../frontends/requests/routes') },
  { name: 'tasks', route: 'tasks/{*rest}', methods: ['GET', 'POST'], key: 'unlessSignIn', load: () => import('../frontends/tasks/routes') },
  { name: 'a2a', route: 'a2a', methods: ['POST'], key: 'unlessSignIn', load: () => import('../frontends/a2a/routes') },
  { name: 'a2aCard', route: 'a2a/.well-known/{file}', methods: ['GET'], key: 'never', load: () => import('../frontends/a2a/card') },
  // Older clients try GET and DELETE, and must be told 405.
  { name: 'mcp', route: 'mcp/{*rest}', methods: ['GET', 'POST', 'DELETE'], key: 'unlessSignIn', load: () => import('../frontends/mcp/routes') },
  { name: 'threads', route: 'threads/{*rest}', methods: ['GET', 'POST', 'DELETE'], key: 'unlessSignIn', load: () => import('../frontends/admin/threads/routes') },
  { name: 'users', route: 'users/{*rest}', methods: ['POST'], key: 'unlessSignIn', load: () => import('../frontends/admin/users') },
  // A function has one route. This is ASP.NET's form for a choice of words, and it matches no other path.
  { name: 'controls', route: '{part:regex(^(controls|usage)$)}', methods: ['GET', 'PUT'], key: 'unlessSignIn', load: () => import('../frontends/admin/controls') },
  { name: 'operations', route: 'operations/{operationId}', methods: ['POST'], key: 'always', load: () => import('../frontends/admin/operations') },
  { name: 'storageGateway', route: 'storage/{*rest}', methods: ['POST'], key: 'always', load: () => import('../frontends/admin/storage-gateway/routes') },
  { name: 'turnkeepDoctor', route: 'turnkeep-doctor', methods: ['POST'], key: 'always', load: () => import('../frontends/admin/doctor/routes') },
  { name: 'health', route: 'health', methods: ['GET'], key: 'never', load: () => import('../frontends/admin/health') },
  { name: 'console', route: 'console/{asset?}', methods: ['GET'], key: 'never', loadStatic: () => import('../frontends/admin/console') },
  { name: 'openApi', route: 'openapi.json', methods: ['GET'], key: 'never', loadStatic: () => import('../frontends/admin/openapi') },
]

export const routesOf = (target: HttpFunction): Promise<RouteGroup<never>> =>
  'load' in target ? target.load() : target.loadStatic()
