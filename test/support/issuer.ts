import { runInThisContext } from 'node:vm'

// It refuses the objects that Node's crypto gives it inside Jest's sandbox, so it is loaded outside.
const { createRequire } = runInThisContext("process.getBuiltinModule('node:module')")
const { OAuth2Server }: typeof import('oauth2-mock-server') = createRequire(__filename)('oauth2-mock-server')

export const AUDIENCE = '5f0c2a1e-7b1d-4c58-9a53-0d1f6a3c9e42'

export type Issuer = Awaited<ReturnType<typeof startIssuer>>

/** A real OpenID Connect server on loopback. */
export async function startIssuer() {
  const server = new OAuth2Server()
  const { kid: firstKey } = await server.issuer.keys.generate('RS256')
  await server.start(0, '127.0.0.1')
  const { port } = server.address()
  const url = (server.issuer.url = `http://127.0.0.1:${port}`)
  return {
    server,
    url,
    settings: { AUTH_ISSUER: url, AUTH_AUDIENCE: AUDIENCE },
    /** A token for the app with these claims. One that is undefined is left out. */
    token: (claims: object, kid = firstKey) =>
      server.issuer.buildToken({
        kid,
        scopesOrTransform: (_header, payload) => Object.assign(payload, { aud: AUDIENCE }, claims),
      }),
    stop: () => server.stop(),
    async restart() {
      await server.start(port, '127.0.0.1')
      server.issuer.url = url
    },
  }
}
