import { createRemoteJWKSet, errors, jwtVerify, type JWTPayload, type JWTVerifyGetKey, type RemoteJWKSet } from 'jose'
import { z } from 'zod'
import { normalUserId } from '../../engine/door/ids'
import { errorCode, TurnkeepError } from '../../errors'
import { once } from '../../once'
import {
  isTrustworthy,
  roles,
  scopeToRequest,
  type AuthSettings,
  type Bearer,
  type Identity,
  type Role,
} from './identity'
import { unauthorized } from './rules'

const CLOCK_TOLERANCE_SECONDS = 30
const FETCH_MS = 5000

const roleNames: Record<Role, string> = {
  user: 'Turnkeep.User',
  reader: 'Turnkeep.Reader',
  operator: 'Turnkeep.Operator',
}

const discovery = z.object({ issuer: z.string(), jwks_uri: z.string().refine(isTrustworthy) })
const label = z.string().min(1).max(255).optional().catch(undefined)
const list = z.union([z.array(z.string()), z.string().transform((text) => text.split(' '))]).catch([])
const claims = z.object({ oid: label, sub: label, tid: label, name: label, scp: list, scope: list, roles: list })

/** Checks tokens against the keys that an OpenID Connect issuer publishes. */
export function openIdIssuer(settings: AuthSettings): Identity {
  const discover = once(() => discoverIssuer(settings.issuer))
  return {
    async verify(token) {
      const { issuer, keys } = await discover()
      const { payload } = await jwtVerify(token, keys, {
        issuer,
        audience: [settings.audience, normalUserId(settings.audience)],
        requiredClaims: ['exp'],
        clockTolerance: CLOCK_TOLERANCE_SECONDS,
      }).catch((error: unknown) => {
        if (!(error instanceof errors.JOSEError)) throw error
        throw unauthorized(
          'invalid_token',
          `The token was refused: ${error.message.slice(0, 200)}.${settingAtFault(error)}`,
        )
      })
      return bearerOf(payload, settings)
    },
  }
}

/** A claim is checked after the signature, so this is said only of a token that the issuer's keys have signed. */
function settingAtFault(error: unknown): string {
  if (!(error instanceof errors.JWTClaimValidationFailed)) return ''
  if (error.claim === 'aud') return ' It was issued for another audience than AUTH_AUDIENCE.'
  if (error.claim !== 'iss') return ''
  const { ver, iss = '' } = error.payload
  if (ver !== '1.0' && !String(iss).startsWith('https://sts.windows.net/'))
    return ' It comes from another issuer than AUTH_ISSUER.'
  return (
    ' It is an Entra v1.0 token, whose issuer is not AUTH_ISSUER. In the manifest of the registration, set ' +
    '"api.requestedAccessTokenVersion" to 2, or run "turnkeep entra --name" with its name. Then get a new token.'
  )
}

async function discoverIssuer(address: string): Promise<{ issuer: string; keys: JWTVerifyGetKey }> {
  const { issuer, jwks_uri: keysUrl } = await fetch(`${address}/.well-known/openid-configuration`, {
    signal: AbortSignal.timeout(FETCH_MS),
    redirect: 'error',
  })
    .then(async (response) => discovery.parse(await response.json()))
    .catch((error: unknown) => Promise.reject(keysUnavailable(errorCode(error))))
  // Settings lose their last slash, which some issuers have. Entra's "common" names no one issuer, and is refused here.
  if (issuer.replace(/\/$/, '').toLowerCase() !== address.toLowerCase()) {
    throw keysUnavailable(`it calls itself ${JSON.stringify(issuer.slice(0, 200))}`)
  }
  // An unknown key id fetches the keys again. Anyone can send one, so that happens at most once a second.
  const keys = createRemoteJWKSet(new URL(keysUrl), { cooldownDuration: 1000, timeoutDuration: FETCH_MS })
  return { issuer, keys: (header) => findKey(keys, header) }
}

/** A failure to fetch the keys says nothing about the token. */
function findKey(keys: RemoteJWKSet, header: Parameters<RemoteJWKSet>[0]): ReturnType<RemoteJWKSet> {
  const tokensFault = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported]
  return keys(header).catch((error: unknown) => {
    throw tokensFault.some((kind) => error instanceof kind) ? error : keysUnavailable(errorCode(error))
  })
}

const keysUnavailable = (cause: string): TurnkeepError =>
  new TurnkeepError('signing_keys_unavailable', `The keys of AUTH_ISSUER could not be fetched (${cause}). Try again.`)

function bearerOf(payload: JWTPayload, settings: AuthSettings): Bearer {
  const { oid, sub, tid, name, scp, scope, roles: granted } = claims.parse(payload)
  const id = oid ? normalUserId(oid) : sub && `${payload.iss}|${sub}`
  if (!id) throw unauthorized('invalid_token', 'The token names nobody: it has neither "oid" nor "sub".')
  const scopes = [...scp, ...scope]
  // The console's ID token has the same audience and roles, but was never meant to open anything.
  if (scopes.length === 0 && 'nonce' in payload)
    throw unauthorized('invalid_token', 'Send an access token, not an ID token.')

  // The setting may be the scope as clients ask for it, and Entra puts only its last word in the token.
  const wanted = scopeToRequest(settings)
  const inScope = scopes.some((one) => one === settings.scope || scopeToRequest({ ...settings, scope: one }) === wanted)
  // Entra gives an app roles alone, and says so in `idtyp` only if the registration asks for that claim.
  const isApp = payload.idtyp === undefined ? scopes.length === 0 && !name : payload.idtyp === 'app'
  return {
    user: { id, ...(name && { name }), ...(oid && { aadObjectId: id }), ...(tid && { tenantId: tid }) },
    role: roles.findLast((role) => granted.includes(roleNames[role])) ?? (inScope ? 'user' : undefined),
    ...(isApp && { isApp }),
  }
}
