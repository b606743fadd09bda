// Loaded only where callers sign in.
import { decodeJwt } from 'jose/jwt/decode'
import { UserManager, WebStorageStateStore, type User } from 'oidc-client-ts'
import type { Account, Auth } from './site'

const RENEW_BEFORE_SECONDS = 60

export interface Session {
  /** Absent until someone has signed in. */
  account?: Account
  /** Why the issuer's answer signed nobody in. */
  error?: unknown
  /** Where they were when they left to sign in. */
  returnTo?: string
  signIn(): Promise<void>
}

/** The authorization code flow with PKCE. Tokens stay in this tab's `sessionStorage`. */
export async function openSession({ issuer, clientId, scope }: Auth, consoleUrl: string): Promise<Session> {
  const manager = new UserManager({
    authority: issuer,
    client_id: clientId,
    redirect_uri: consoleUrl,
    scope: `openid profile offline_access ${scope}`,
    stateStore: new WebStorageStateStore({ store: sessionStorage }),
    // Without a refresh token it would use a frame, which the content security policy forbids.
    automaticSilentRenew: false,
    requestTimeoutInSeconds: 15,
  })
  const signIn = (): Promise<void> => manager.signinRedirect({ state: location.hash, prompt: 'select_account' })

  let returnTo: string | undefined
  if (new URLSearchParams(location.search).has('state')) {
    const answer = location.href
    history.replaceState(null, '', consoleUrl)
    try {
      const { state } = await manager.signinRedirectCallback(answer)
      if (typeof state === 'string' && state.startsWith('#/')) returnTo = state
    } catch (error) {
      return { signIn, error }
    }
  }
  const user = await manager.getUser()
  if (!user) return { signIn }

  let renewing: Promise<User | null> | undefined
  const token = async (): Promise<string | undefined> => {
    let current = await manager.getUser()
    if (current?.refresh_token && (current.expires_in ?? Infinity) < RENEW_BEFORE_SECONDS) {
      // A refresh token may be good for one use, so requests share the renewal.
      renewing ??= manager.signinSilent().finally(() => (renewing = undefined))
      current = (await renewing.catch(() => null)) ?? current
    }
    return current && !current.expired ? current.access_token : undefined
  }
  const signOut = async (): Promise<void> => {
    await manager.removeUser()
    // Drafts and unsent messages are that person's too.
    sessionStorage.clear()
    location.replace(consoleUrl)
  }
  return { signIn, returnTo, account: { ...bearerOf(user), token, signInAgain: signIn, signOut } }
}

/** As the API reads the same token. */
function bearerOf({ access_token: token, profile }: User): Pick<Account, 'id' | 'name' | 'role'> {
  const { oid, iss, sub, name, roles = [] } = decodeJwt<{ oid?: string; name?: string; roles?: string[] }>(token)
  return {
    id: oid?.toLowerCase() ?? `${iss}|${sub}`,
    name: name ?? profile.name ?? profile.sub,
    role: roles.includes('Turnkeep.Operator') ? 'operator' : roles.includes('Turnkeep.Reader') ? 'reader' : 'user',
  }
}
