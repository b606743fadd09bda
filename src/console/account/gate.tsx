import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { apiRoot, getJson } from '../api/request'
import { ActionButton } from '../parts/actions'
import { Empty, Failure, Loading } from '../parts/states'
import { place, redirect } from '../place'
import { useStore } from '../store'
import type { Session } from './open-id'
import { mayRead, serves, site, type Auth } from './site'

async function enter(): Promise<{ session?: Session }> {
  const { functions, auth } = await getJson<{ functions: string[]; auth?: Auth }>('console/config.json')
  const session = auth && (await (await import('./open-id')).openSession(auth, new URL('console', apiRoot).href))
  if (session?.returnTo) redirect(session.returnTo)
  site.set({ functions, account: session?.account })
  return { session }
}

/** Draws its children once it is known what the app serves, and that the visitor may read it. */
export function Gate({ children }: { children: ComponentChildren }): VNode {
  const [state, setState] = useState<{ session?: Session; error?: unknown }>()
  const load = (): void => void enter().then(setState, (error: unknown) => setState({ error }))
  useEffect(load, [])
  const isAtRequests = useStore(place).path[0] === 'requests'

  if (!state || state.error) {
    return <main class="page">{state ? <Failure error={state.error} retry={load} /> : <Loading />}</main>
  }
  const { session } = state
  if (!session || (session.account && (mayRead() || isAtRequests))) return <>{children}</>
  return (
    <main class="page">
      {session.account ? (
        <Empty icon="keep" title="The console needs a role">
          <p>
            {session.account.name} has neither Turnkeep.Reader nor Turnkeep.Operator. Ask for one, and sign in again.
          </p>
          {serves('requests') && (
            <p>
              Without a role you can still <a href="#/requests">answer the requests that wait for you</a>.
            </p>
          )}
          <ActionButton act={session.account.signOut}>Sign out</ActionButton>
        </Empty>
      ) : (
        <Empty icon="keep" title="Turnkeep console">
          {session.error ? <Failure error={session.error} /> : <p>Use your organization’s account.</p>}
          <ActionButton act={session.signIn}>Sign in</ActionButton>
        </Empty>
      )}
    </main>
  )
}
