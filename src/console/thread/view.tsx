import type { VNode } from 'preact'
import { isOwnChat, mayOperate, serves } from '../account/site'
import { download, isMissing } from '../api/request'
import type { Answer, Thread } from '../api/shapes'
import { change, threadPath } from '../api/threads'
import { Concerns } from '../attention/concern'
import { count, isTask, threadName } from '../format'
import { ActionButton, Dialog, openDialog } from '../parts/actions'
import { Empty, LateFailure, Loading } from '../parts/states'
import { Facts, ThreadStatus, Time } from '../parts/values'
import { chatLink, personLink, taskLink, threadLink } from '../place'
import { Checkpoints } from './checkpoints'
import { lastList } from './list'
import { Executions, History } from './records'
import { SlowestSteps } from './slowest'
import { Turns } from './turns'
import { useThread } from './watch'

const tabs = [
  { path: '', label: 'Turns' },
  { path: 'slowest', label: 'Slowest', Tab: SlowestSteps },
  { path: 'executions', label: 'Executions', Tab: Executions },
  { path: 'checkpoints', label: 'Checkpoints', Tab: Checkpoints },
  { path: 'history', label: 'History', Tab: History },
]

export function ThreadView({ id, tab = '', turn }: { id: string; tab?: string; turn?: number }): VNode {
  const [{ thread, turns, gone, error, live }, watch] = useThread(id)
  const Tab = tabs.find(({ path }) => path === tab)?.Tab
  return (
    <div class="page">
      <a class="back" href={lastList.value}>
        ← Threads
      </a>
      {thread ? (
        <Heading thread={thread} running={turns.find(({ finished }) => !finished)?.turn} />
      ) : (
        <h1 class="unseen">Thread</h1>
      )}
      {!thread && !gone && !error && <Loading />}
      {gone && (
        <Empty icon="search" title="There is no such thread">
          It was erased, or the link is wrong.
        </Empty>
      )}
      {thread && watch && (
        <>
          {thread.concerns.length > 0 && <Concerns items={thread.concerns.map((concern) => ({ thread, concern }))} />}
          <nav class="tabs" aria-label="Thread">
            {tabs.map(({ path, label }) => (
              <a key={path} href={`${threadLink(id)}/${path}`} aria-current={path === tab && 'page'}>
                {label}
              </a>
            ))}
            <span class={`live ${live && !error ? 'good' : 'warn'}`}>{live && !error ? 'Live' : 'Connecting'}</span>
          </nav>
          {Tab ? (
            <Tab threadId={id} revision={thread.sequence} turn={turn} />
          ) : (
            <Turns key={location.hash} watch={watch} wanted={turn} />
          )}
        </>
      )}
      {error ? <LateFailure error={error} retry={watch?.refresh} /> : null}
    </div>
  )
}

function Erasure({ thread }: { thread: Thread }): VNode {
  const erase = async (): Promise<string> => {
    // A second attempt may find that the first has finished.
    await change('DELETE', threadPath(thread.id), { seconds: 120 }).catch((error: unknown) => {
      if (!isMissing(error)) throw error
    })
    location.hash = lastList.value
    return 'Erased the thread.'
  }
  return (
    <Dialog title="Erase this thread?" confirm="Erase thread" danger act={erase}>
      <p>
        Its history, state, journal and executions are deleted for good, and a running turn is stopped. Messages already
        sent stay in the channel.
      </p>
      <p>
        <b>{threadName(thread)}</b>, {count(thread.turns, 'turn')}
      </p>
    </Dialog>
  )
}

function UserId({ id }: { id: string }): VNode {
  const code = <code>{id}</code>
  return serves('users') && mayOperate() ? <a href={personLink(id)}>{code}</a> : code
}

function Heading({ thread, running }: { thread: Thread; running?: number }): VNode {
  const stop = async (): Promise<string> => {
    const { stopped } = await change<Answer<'stopTurn'>>('POST', threadPath(thread.id, 'stop'), {
      body: { turn: running },
    })
    return stopped ? `Stopped turn ${running}.` : `Turn ${running} had already ended.`
  }
  const facts = {
    Channel: thread.channelId,
    Conversation: thread.conversationId && <code>{thread.conversationId}</code>,
    'Called by': thread.parent && (
      <a href={threadLink(thread.parent.threadId, thread.parent.turn)}>Turn {thread.parent.turn} of its parent</a>
    ),
    User: thread.user && <UserId id={thread.user.id} />,
    'Last activity': <Time time={thread.lastActivityAt} />,
  }
  return (
    <header class="page-head">
      <div class="title">
        <h1>{threadName(thread)}</h1>
        <ThreadStatus thread={thread} />
        {thread.waitingInputs > 0 && <span class="badge plain">{count(thread.waitingInputs, 'input')} queued</span>}
        {thread.uninstalled && <span class="badge warn">Bot uninstalled</span>}
      </div>
      <div class="actions">
        {mayOperate() && running && <ActionButton act={stop}>Stop turn</ActionButton>}
        {serves('tasks') && isTask(thread) && <a href={taskLink(thread.id)}>Open task</a>}
        {serves('responses') && isOwnChat(thread) && <a href={chatLink(thread.id)}>Open in Chat</a>}
        {mayOperate() && (
          <>
            <ActionButton act={() => download(`thread-${thread.id}.json`, threadPath(thread.id, 'export'))}>
              Export
            </ActionButton>
            <button onClick={() => openDialog(<Erasure thread={thread} />)}>Erase…</button>
          </>
        )}
      </div>
      <Facts facts={facts} />
    </header>
  )
}
