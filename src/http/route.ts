import type { MiddlewareHandler } from 'hono'
import type { z } from 'zod'
import type { Access, Caller } from './access/rules'
import type { App } from './app'
import type { Timed } from './deadline'
import type { ErrorFormat } from './problems'

/** A request that was let in, with each part checked against the route's schema for it. */
export interface Call<Params, Query, Headers, Body, Who extends Caller = Caller> {
  request: Request
  caller: Who
  params: Params
  query: Query
  headers: Headers
  body: Body
  /** When the caller should have its answer. Only deadline middleware sets one. */
  deadline: number
  /** Logs what the caller did, with who they are. */
  audit(action: string, fields?: Record<string, unknown>): void
}

type PathParams<Path> = Path extends `${string}{${infer Name}}${infer Rest}`
  ? Record<Name, string> & PathParams<Rest>
  : unknown

type Fields<Output> = z.ZodObject & z.ZodType<Output>

interface Declaration<Path extends string, Params, Query, Headers, Body, Answer, Who extends Caller, Parts> {
  /** OpenAPI's `operationId`. */
  id: string
  summary: string
  method: 'get' | 'post' | 'put' | 'delete'
  /** Below the route prefix, in lower case but for its `{parameters}`. */
  path: Path
  access: Access<Who, Parts>
  /** Runs once the caller is let in, before the request is checked. */
  middleware?: MiddlewareHandler<Timed>[]
  /** For the parameters that are more than a text. */
  params?: Fields<Params>
  query?: Fields<Query>
  headers?: Fields<Headers>
  body?: z.ZodType<Body>
  /** 1 MB by default. */
  maxBodyBytes?: number
  /** For a number that a double cannot hold. By default it reaches the body's schema as a string of its digits. */
  largeNumbers?: 'asText' | 'refuse'
  /** Takes the place of the usual check against `body`. */
  checkBody?: (json: unknown) => NoInfer<Body>
  /** 200 by default. */
  status?: 200 | 202 | 204
  /** What it answers as JSON. */
  answer?: z.ZodType<unknown, Answer>
  /** What it answers besides, by media type. */
  otherAnswers?: Record<string, z.ZodType>
  handle: (
    call: NoInfer<Call<Omit<PathParams<Path>, keyof Params> & Params, Query, Headers, Body, Who>>,
    app: Parts,
  ) => NoInfer<Answer | Response | Promise<Answer | Response>>
}

export type Route<Parts = App> = Declaration<string, object, object, object, unknown, unknown, Caller, Parts>

/** Makes the `route` of a front end that needs other parts of the app than most do. */
export const routeWith =
  <Parts>() =>
  <
    Path extends string,
    Params = object,
    Query = object,
    Headers = object,
    Body = undefined,
    Answer = void,
    Who extends Caller = Caller,
  >(
    declaration: Declaration<Path, Params, Query, Headers, Body, Answer, Who, Parts>,
  ): Route<Parts> =>
    declaration as unknown as Route<Parts>

/** Declares a route. It is served, checked and described from this alone. */
export const route = routeWith<App>()

/** What one function serves: a module's exports. Where two routes fit, the first wins. */
export interface RouteGroup<Parts = App> {
  routes: Route<Parts>[]
  /** problem+json by default. */
  errors?: ErrorFormat
}
