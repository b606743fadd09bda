import type { ComponentChildren, VNode } from 'preact'
import { site } from '../account/site'
import { allowAsking } from '../api/keys'
import { ApiError } from '../api/request'
import { Icon, type IconName } from './icon'

export function Loading(): VNode {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  )
}

export function Empty(props: { icon: IconName; title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      <h2>{props.title}</h2>
      <div class="quiet">{props.children}</div>
    </div>
  )
}

const remedies: Record<string, string> = { key_needed: 'Enter key', sign_in_needed: 'Sign in again' }

export function Failure({ error, retry }: { error: unknown; retry?: () => void }): VNode {
  const code = error instanceof ApiError ? error.code : undefined
  const again = (): void => {
    if (code === 'sign_in_needed') return void site.value.account?.signInAgain()
    allowAsking()
    retry?.()
  }
  return (
    <div class="notice bad" role="alert">
      <p>
        {error instanceof Error ? error.message : String(error)} {code && <code>{code}</code>}
      </p>
      {(retry || code === 'sign_in_needed') && (
        <button type="button" onClick={again}>
          {remedies[code ?? ''] ?? 'Try again'}
        </button>
      )}
    </div>
  )
}

/** Goes last on a page, and sticks to the foot of the window, so that a refresh that fails moves nothing. */
export function LateFailure(props: Parameters<typeof Failure>[0]): VNode {
  return (
    <div class="late">
      <Failure {...props} />
    </div>
  )
}
