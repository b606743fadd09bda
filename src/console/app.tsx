import { render, type ComponentChildren, type VNode } from 'preact'
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks'
import { keys } from './api/keys'
import { apiRoot } from './api/request'
import { attentionCount, AttentionView, loadAttention } from './attention/view'
import { ChatView } from './chat/view'
import { toast } from './parts/actions'
import { Icon } from './parts/icon'
import { KeyDialog } from './parts/key-dialog'
import { Empty, Failure } from './parts/states'
import { place, type Place } from './place'
import { poll } from './polling'
import { useStore } from './store'
import { ThreadList } from './thread/list'
import { ThreadView } from './thread/view'

const sections = [
  ['chat', 'Chat'],
  ['threads', 'Threads'],
  ['attention', 'Needs attention'],
] as const

function viewOf({ path: [section, id, tab], query }: Place): VNode {
  if (!section || section === 'chat') return <ChatView />
  if (section === 'attention') return <AttentionView />
  if (section === 'threads' && id) return <ThreadView id={id} tab={tab} turn={Number(query.get('turn')) || undefined} />
  if (section === 'threads') return <ThreadList search={query.get('q')?.trim() ?? ''} />
  return (
    <Empty icon="search" title="There is no such page">
      <a href="#/chat">Go to Chat</a>
    </Empty>
  )
}

function App(): VNode {
  const here = useStore(place)
  const section = here.path[0] || 'chat'
  const view = `${section}/${here.path[1] ?? ''}`
  const main = useRef<HTMLElement>(null)
  useEffect(() => {
    document.title = `${sections.find(([name]) => name === section)?.[1] ?? 'Console'} · Turnkeep`
    scrollTo(0, 0)
    // As after a page load, the keyboard goes on from the top of the new view.
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true })
  }, [view])
  return (
    <>
      <Navigation section={section} />
      <main ref={main} tabIndex={-1}>
        <Guarded key={view}>{viewOf(here)}</Guarded>
      </main>
      <KeyDialog />
      <Toast />
    </>
  )
}

function Guarded({ children }: { children: ComponentChildren }): VNode {
  const [error, reset] = useErrorBoundary() as [unknown, () => void]
  return error ? (
    <div class="page">
      <Failure error={error} retry={reset} />
    </div>
  ) : (
    <>{children}</>
  )
}

function Navigation({ section }: { section: string }): VNode {
  const waiting = useStore(attentionCount)
  const hasKey = Object.keys(useStore(keys)).length > 0
  const forget = (): void => {
    keys.set({})
    location.reload()
  }
  return (
    <header class="top">
      <span class="brand">
        <Icon name="keep" />
        <span class="wide-only">Turnkeep</span>
      </span>
      <nav aria-label="Main">
        {sections.map(([name, label]) => (
          <a key={name} href={`#/${name}`} aria-current={name === section && 'page'}>
            {label}
            {name === 'attention' && waiting && <span class="count">{waiting}</span>}
          </a>
        ))}
      </nav>
      <a class="wide-only quiet" href={new URL('openapi.json', apiRoot).href}>
        OpenAPI
      </a>
      {hasKey && <button onClick={forget}>Forget key</button>}
    </header>
  )
}

function Toast(): VNode {
  const shown = useStore(toast)
  useEffect(() => {
    const timer = shown && setTimeout(() => toast.set(undefined), 5000)
    return () => clearTimeout(timer)
  }, [shown])
  return <div role="status">{shown && <p class="toast">{shown.text}</p>}</div>
}

render(<App />, document.body)

// The count is a hint. The views report what fails.
async function countAttention(): Promise<void> {
  await loadAttention().catch(() => attentionCount.set(''))
}
poll(countAttention, () => 20_000, new AbortController().signal)
