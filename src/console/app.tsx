import { render, type ComponentChildren, type VNode } from 'preact'
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks'
import { Gate } from './account/gate'
import { mayOperate, mayRead, serves, site } from './account/site'
import { keys } from './api/keys'
import { apiRoot } from './api/request'
import { attentionCount, AttentionView, loadAttention } from './attention/view'
import { ChatView } from './chat/view'
import { ControlsBanner, ControlsView } from './overview/controls'
import { RatingsView } from './overview/ratings'
import { UsageView } from './overview/usage'
import { OpenedDialog, toast } from './parts/actions'
import { keepFocus } from './parts/focus'
import { Icon } from './parts/icon'
import { KeyDialog } from './parts/key-dialog'
import { keepUnderPointer } from './parts/pointer'
import { Empty, Failure } from './parts/states'
import { PersonView } from './people/view'
import { place, type Place } from './place'
import { poll } from './polling'
import { RequestsView } from './requests/view'
import { useStore } from './store'
import { TaskList } from './tasks/list'
import { TaskView } from './tasks/view'
import { ThreadList } from './thread/list'
import { ThreadView } from './thread/view'

interface Section {
  name: string
  label: string
  /** The functions that it calls. */
  needs: string[]
  /** By default it is for readers and operators. */
  isAllowed?: () => boolean
  view(place: Place): VNode
}

const sections: Section[] = [
  { name: 'chat', label: 'Chat', needs: ['responses', 'threads'], view: ({ path }) => <ChatView id={path[1]} /> },
  { name: 'threads', label: 'Threads', needs: ['threads'], view: threadsView },
  { name: 'tasks', label: 'Tasks', needs: ['tasks', 'threads'], view: tasksView },
  {
    name: 'requests',
    label: 'Requests',
    needs: ['requests'],
    isAllowed: () => true,
    view: ({ query }) => <RequestsView actingAs={query.get('as')?.trim() || undefined} />,
  },
  { name: 'attention', label: 'Needs attention', needs: ['threads'], view: () => <AttentionView /> },
  {
    name: 'people',
    label: 'People',
    needs: ['users', 'threads'],
    isAllowed: mayOperate,
    view: ({ query }) => <PersonView id={query.get('id') ?? ''} />,
  },
  { name: 'ratings', label: 'Ratings', needs: ['threads'], view: ratingsView },
  {
    name: 'usage',
    label: 'Usage',
    needs: ['controls'],
    view: ({ query }) => <UsageView days={Number(query.get('days'))} />,
  },
  { name: 'controls', label: 'Controls', needs: ['controls'], view: () => <ControlsView /> },
]

const offered = (): Section[] => sections.filter(({ needs, isAllowed = mayRead }) => needs.every(serves) && isAllowed())

function threadsView({ path: [, id, tab], query }: Place): VNode {
  if (id) return <ThreadView id={id} tab={tab} turn={Number(query.get('turn')) || undefined} />
  return <ThreadList search={query.get('q')?.trim() ?? ''} status={query.get('status') || undefined} />
}

function tasksView({ path: [, id], query }: Place): VNode {
  if (id) return <TaskView id={id} />
  return <TaskList workflow={query.get('workflow') || undefined} status={query.get('status') || undefined} />
}

function ratingsView({ query }: Place): VNode {
  return (
    <RatingsView reaction={query.get('reaction') || undefined} version={query.get('version')?.trim() || undefined} />
  )
}

function NoSuchPage(): VNode {
  const [first] = offered()
  return (
    <Empty icon="search" title="There is no such page">
      {first ? (
        <a href={`#/${first.name}`}>Go to {first.label}</a>
      ) : (
        'This app serves none of the functions that the console calls.'
      )}
    </Empty>
  )
}

// The count is a hint. The views report what fails.
async function countAttention(): Promise<void> {
  await loadAttention().catch(() => attentionCount.set(''))
}

function App(): VNode {
  const here = useStore(place)
  const section = offered().find(({ name }) => name === here.path[0] || !here.path[0])
  // A new chat learns its thread's id while someone is typing in it.
  const view = section?.name === 'chat' ? 'chat' : `${section?.name}/${here.path[1] ?? ''}`
  const main = useRef<HTMLElement>(null)
  useEffect(() => {
    document.title = `${section?.label ?? 'Console'} · Turnkeep`
    scrollTo(0, 0)
    // As after a page load, the keyboard goes on from the top of the new view.
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true })
  }, [view])
  useEffect(
    () => void (serves('threads') && mayRead() && poll(countAttention, () => 20_000, new AbortController().signal)),
    [],
  )
  return (
    <>
      <Navigation current={section} />
      <main ref={main} tabIndex={-1}>
        <Guarded key={view}>{section ? section.view(here) : <NoSuchPage />}</Guarded>
      </main>
      <OpenedDialog />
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

function Navigation({ current }: { current?: Section }): VNode {
  const waiting = useStore(attentionCount)
  const { account } = site.value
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
        {offered().map(({ name, label }) => (
          <a key={name} href={`#/${name}`} aria-current={name === current?.name && 'page'}>
            {label}
            {name === 'attention' && waiting && <span class="count">{waiting}</span>}
          </a>
        ))}
      </nav>
      <a class="wide-only quiet" href={new URL('openapi.json', apiRoot).href}>
        OpenAPI
      </a>
      {hasKey && <button onClick={forget}>Forget key</button>}
      {account && (
        <span class="actions">
          <span class="quiet">
            {account.name}
            {account.role === 'reader' && ' (reader)'}
          </span>
          <button onClick={() => void account.signOut()}>Sign out</button>
        </span>
      )}
      {serves('controls') && mayRead() && <ControlsBanner />}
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

keepFocus()
keepUnderPointer()
render(
  <Gate>
    <App />
  </Gate>,
  document.body,
)
