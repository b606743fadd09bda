import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { isOwnChat, mayOperate, serves } from '../account/site'
import { isMissing, request } from '../api/request'
import type { Answer, Thread } from '../api/shapes'
import { change, threadPath } from '../api/threads'
import { Concerns } from '../attention/concern'
import { count, threadName } from '../format'
import { ActionButton, Dialog } from '../parts/actions'
import { Empty, LateFailure, Loading } from '../parts/states'
import { ThreadStatus, Time } from '../parts/values'
import { chatLink, threadLink } from '../place'
import { Checkpoints } from './checkpoints'
import { lastList } from './list'
import { Executions, History } from './records'
import { Turns } from './turns'
import { useThread } from './watch'

const tabs = [
  { path: '', label: 'Turns' },
  { path: 'executions', label: 'Executions', Tab: Executions },
  { path: 'checkpoints', label: 'Checkpoints', Tab: Checkpoints },
  { path: 'history', label: 'History', Tab: History },
]

export function ThreadView({ id, tab = '', turn }: { id: string; tab?: string; turn?: number }): VNode {
  const [{ thread, turns, gone, error, live }, watch] = useThread(id, turn)
  // The dialog outlasts the thread, which reads as gone long before its erasure has ended.
  const [erasing, setErasing] = useState<Thread>()
  const Tab = tabs.find(({ path }) => path === tab)?.Tab
  return (
    <div class="page">
      <a class="back" href={lastList.value}>
        ← Threads
      </a>
      {thread ? (
        <Heading
          thread={thread}
          running={turns.find(({ finished }) => !finished)?.turn}
          onErase={() => setErasing(thread)}
        />
      ) : (
        <h1 class="unseen">Thread</h1>
      )}
      {erasing && <Erasure thread={erasing} onClose={() => setErasing(undefined)} />}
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
          {Tab ? <Tab threadId={id} revision={thread.sequence} turn={turn} /> : <Turns watch={watch} wanted={turn} />}
        </>
      )}
      {error ? <LateFailure error={error} retry={watch?.refresh} /> : null}
    </div>
  )
}

function Erasure({ thread, onClose }: { thread: Thread; onClose(): void }): VNode {
  const erase = async (): Promise<string> => {
    // A second attempt may find that the first has finished.
    await change('DELETE', threadPath(thread.id), { seconds: 120 }).catch((error: unknown) => {
      if (!isMissing(error)) throw error
    })
    location.hash = lastList.value
    return 'Erased the thread.'
  }
  return (
    <Dialog title="Erase this thread?" confirm="Erase thread" danger act={erase} onClose={onClose}>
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

function Heading({ thread, running, onErase }: { thread: Thread; running?: number; onErase(): void }): VNode {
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
    User: thread.user && <code>{thread.user.id}</code>,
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
        {serves('responses') && isOwnChat(thread) && <a href={chatLink(thread.id)}>Open in Chat</a>}
        {mayOperate() && (
          <>
            <ActionButton act={() => download(thread.id)}>Export</ActionButton>
            <button onClick={onErase}>Erase…</button>
          </>
        )}
      </div>
      <dl class="facts">
        {Object.entries(facts)
          .filter(([, value]) => value)
          .map(([label, value]) => (
            <div key={label}>
              <dt>{label}</dt>
              <dd class="clipped">{value}</dd>
            </div>
          ))}
      </dl>
    </header>
  )
}

// A plain link could not carry the key.
async function download(id: string): Promise<void> {
  const href = URL.createObjectURL(await (await request(threadPath(id, 'export'))).blob())
  Object.assign(document.createElement('a'), { href, download: `thread-${id}.json` }).click()
  setTimeout(() => URL.revokeObjectURL(href), 60_000)
}
