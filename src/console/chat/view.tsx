import type { VNode } from 'preact'
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks'
import type { OutputItem } from '../api/responses'
import type { Turn } from '../api/shapes'
import { ActionButton } from '../parts/actions'
import { Empty, Failure, Loading } from '../parts/states'
import { threadLink } from '../place'
import { useStore } from '../store'
import { Bubble, Conversation } from '../thread/conversation'
import { ToolCall } from '../thread/tool-call'
import { useThread } from '../thread/watch'
import { Composer } from './composer'
import { chat, exchange, newChat, send, sendAgain, type Exchange } from './session'

const isMessage = ({ events: [first] }: Turn): boolean =>
  first?.event.type === 'input' && first.event.kind === 'message'

/**
 * The transcript is the thread's journal, so it survives a reload and shows turns that begin later. Only the turn
 * being answered is drawn from the response's stream, which has the text as it is written.
 */
export function ChatView(): VNode {
  const { threadId } = useStore(chat)
  const sent = useStore(exchange)
  const [{ thread, turns, executions, earlier, gone, error }, watch] = useThread(threadId)

  const own = sent && turns.find((turn) => turn.turn > sent.afterTurn && isMessage(turn))
  const journalHasIt = own && (own.finished || sent.status === 'broken')
  const streamed = journalHasIt ? undefined : sent
  const working = streamed ? streamed.status === 'streaming' : turns.some((turn) => !turn.finished)
  const loading = threadId !== undefined && !thread && !gone && !error
  const say = (text: string): void => {
    if (gone) newChat()
    send(text, turns.at(-1)?.turn ?? 0)
  }
  useEffect(() => void (sent?.status === 'answered' && watch?.refresh()), [sent?.status, watch])
  useEffect(() => void (gone && sent?.status === 'answered' && exchange.set(undefined)), [gone, sent?.status])

  const scroller = useRef<HTMLDivElement>(null)
  // Someone who scrolled up to read is left there.
  const atEnd = useRef(true)
  useLayoutEffect(() => void (atEnd.current = true), [sent?.idempotencyKey])
  useLayoutEffect(() => void (atEnd.current && scroller.current?.scrollTo(0, scroller.current.scrollHeight)))
  const noteScroll = ({ currentTarget: box }: { currentTarget: HTMLElement }): void => {
    atEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 60
  }

  return (
    <div class="chat">
      <header class="page-head">
        <h1>Chat</h1>
        <div class="actions">
          {threadId && !gone && <a href={threadLink(threadId)}>Inspect thread</a>}
          {(threadId || sent) && <button onClick={newChat}>New chat</button>}
        </div>
      </header>
      <div class="transcript" ref={scroller} onScroll={noteScroll}>
        {!threadId && !sent && <Welcome say={say} />}
        {loading && !sent && <Loading />}
        {earlier && watch && (
          <div class="pager">
            <ActionButton act={() => watch.loadEarlier()}>Show earlier turns</ActionButton>
          </div>
        )}
        <div role="log" aria-label="Conversation" aria-busy={streamed?.status === 'streaming'}>
          {turns
            .filter((turn) => !streamed || turn !== own)
            .map((turn) => (
              <Conversation key={turn.turn} turn={turn} executions={executions} settleIn={threadId} />
            ))}
          {streamed && <Streamed sent={streamed} />}
        </div>
        {working && <div class="typing" role="status" aria-label="The agent is working" />}
        {gone && <p class="notice warn">This thread was erased. Your next message starts a new one.</p>}
        {streamed?.error ? (
          <Failure error={streamed.error} retry={sendAgain} />
        ) : error ? (
          <Failure error={error} retry={watch?.refresh} />
        ) : null}
      </div>
      <Composer busy={working || loading} onSend={say} />
    </div>
  )
}

function Streamed({ sent }: { sent: Exchange }): VNode {
  const draw = ({ id, type, name = '', status, text }: OutputItem): VNode | null => {
    if (type === 'mcp_approval_request') return <ToolCall key={id} name={name} status="awaitingApproval" />
    if (type !== 'mcp_call') return text ? <Bubble key={id} from="agent" text={text} /> : null
    const settled = status === 'completed' || status === 'failed'
    return (
      <ToolCall key={id} name={name} status={settled ? status : status === 'incomplete' ? 'waiting' : 'inFlight'} />
    )
  }
  return (
    <div class="conversation">
      <Bubble from="user" text={sent.text} />
      {sent.items.map(draw)}
    </div>
  )
}

function Welcome({ say }: { say(text: string): void }): VNode {
  const opener = 'What can you do?'
  return (
    <Empty icon="chat" title="Try your agent">
      <p>Replies stream in, tool calls show as they run, and you decide on the ones that need approval.</p>
      <button onClick={() => say(opener)}>{opener}</button>
    </Empty>
  )
}
