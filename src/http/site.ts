import type { AuthSettings } from './access/identity'
import type { RouteGroup } from './route'

/** What is known without the app's clients. Routes that need no more are served even while a setting is wrong. */
export interface Site {
  /** The names of the HTTP functions that are served. */
  functions: string[]
  auth?: AuthSettings
  /** Loads every route, to describe it. */
  routeGroups(): Promise<RouteGroup<never>[]>
}
