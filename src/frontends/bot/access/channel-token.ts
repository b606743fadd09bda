import { createRemoteJWKSet, decodeJwt, errors, jwtVerify, type RemoteJWKSet } from 'jose'
import { ActivityRefusal } from '../activity'

/** What a verified token vouches for. */
export interface Vouched {
  serviceUrl: unknown
  /** The channels that its key may sign for. Empty if the key names none. */
  endorsements: unknown[]
}

// Microsoft's own tenants, from which Bot Service issues Entra tokens.
const serviceTenants = [
  'd6d49420-f39b-4df7-a1dc-d59a935871db',
  'f8cdef31-a31e-4b4a-93e4-5f571e91255a',
  '69e9b82d-4842-4902-8d1e-abc5b98a55e8',
]

/** Checks the signature, issuer, audience and lifetime of the tokens that come with activities. */
export class ChannelTokens {
  private readonly keysByIssuer = new Map<unknown, RemoteJWKSet>()

  constructor(
    private readonly appId: string,
    tenantId: string | undefined,
  ) {
    this.trust('https://login.botframework.com/v1/.well-known/keys', 'https://api.botframework.com')
    for (const tenant of tenantId ? [tenantId.toLowerCase(), ...serviceTenants] : serviceTenants) {
      const entra = `https://login.microsoftonline.com/${tenant}`
      this.trust(`${entra}/discovery/v2.0/keys`, `https://sts.windows.net/${tenant}/`, `${entra}/v2.0`)
    }
  }

  async verify(token: string): Promise<Vouched> {
    try {
      const keys = this.keysByIssuer.get(decodeJwt(token).iss)
      if (!keys) throw new errors.JWTInvalid('its issuer is not one that this bot trusts')
      const { payload, protectedHeader } = await jwtVerify(token, (header) => findKey(keys, header), {
        algorithms: ['RS256'],
        audience: [this.appId, this.appId.toLowerCase()],
        requiredClaims: ['exp'],
        clockTolerance: 300,
      })
      const { kid } = protectedHeader
      const key = keys.jwks()?.keys.find((key) => key.kid === kid) as { endorsements?: unknown[] } | undefined
      if (!key) throw new errors.JWTInvalid('it does not name its signing key')
      return { serviceUrl: payload.serviceurl, endorsements: key.endorsements ?? [] }
    } catch (error) {
      if (!(error instanceof errors.JOSEError)) throw error
      throw new ActivityRefusal(403, 'invalid_token', `The token was refused: ${error.message.slice(0, 200)}.`)
    }
  }

  private trust(keysUrl: string, ...issuers: string[]): void {
    // An unknown key id fetches the keys again. Anyone can send one, so that happens at most once a second.
    const keys = createRemoteJWKSet(new URL(keysUrl), { cooldownDuration: 1000, cacheMaxAge: 3_600_000 })
    for (const issuer of issuers) this.keysByIssuer.set(issuer, keys)
  }
}

/** A failure to fetch the keys says nothing about the token, and the channel should send the activity again. */
function findKey(keys: RemoteJWKSet, header: Parameters<RemoteJWKSet>[0]): ReturnType<RemoteJWKSet> {
  return keys(header).catch((error: unknown) => {
    if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys) throw error
    throw new ActivityRefusal(503, 'signing_keys_unavailable', 'The signing keys could not be fetched. Try again.')
  })
}
