import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useLayoutEffect, useState } from 'preact/hooks'
import { isOwnChat, mayOperate } from '../account/site'
import type { Execution } from '../api/shapes'
import { change, threadPath } from '../api/threads'
import { mayApprove, Settle } from '../attention/settle'
import { ActionButton } from '../parts/actions'
import { useKeptPlace } from '../parts/keep-place'
import { Empty, Failure, Loading } from '../parts/states'
import { chatLink, redirect, threadLink } from '../place'
import { useStore } from '../store'
import { Conversation } from '../thread/conversation'
import { useThread } from '../thread/watch'
import { Composer } from './composer'
import { EarlierChats } from './earlier-chats'
import { Progress } from './progress'
import {
  forget,
  lastChat,
  liveTexts,
  NEW_CHAT,
  noteChat,
  outgoing,
  resumeSending,
  send,
  turnOfMessage,
} from './session'
import { Transcript } from './transcript'
import { Unsettled } from './unsettled'

/** The transcript is the thread's journal. Only the text that is being written comes from the response's stream. */
export function ChatView({ id }: { id?: string }): VNode {
  const chat = id || lastChat.value
  useLayoutEffect(() => {
    lastChat.set(chat)
    if (!id) redirect(chatLink(chat))
  }, [id])
  useEffect(resumeSending, [])

  const threadId = chat === NEW_CHAT ? undefined : chat
  const [{ thread, turns, executions, unreadBefore, gone, error }, watch] = useThread(threadId)
  const texts = useStore(liveTexts)
  const messages = useStore(outgoing)
    .filter((message) => message.chat === chat)
    .map((message) => ({ ...message, turn: turnOfMessage(message, turns) }))
  useEffect(() => {
    for (const { id, turn, status } of messages) if (turn?.finished || (gone && status === 'answered')) forget(id)
  })
  const opening = turns[0]?.events[0]?.event
  const title = opening?.type === 'input' ? opening.text || 'Chat' : undefined
  useEffect(() => void (threadId && (title || gone) && noteChat(threadId, title)), [threadId, title, gone])

  const first = turns[0]?.turn ?? 0
  useKeptPlace(unreadBefore, () => document.querySelector('[role=log] > .conversation'))

  const running = turns.find((turn) => !turn.finished)
  const sending = messages.find(({ status, turn }) => status === 'sending' && !turn?.finished)
  const working = !!(running ?? sending)
  const loading = threadId !== undefined && !thread && !gone && !error
  const lastTurn = turns.at(-1)?.turn ?? 0
  const say = (input: string | object[]): void => {
    if (!gone) return send(input, { chat, afterTurn: lastTurn, previous: thread?.lastResponseId })
    lastChat.set(NEW_CHAT)
    redirect(chatLink(NEW_CHAT))
    send(input, { chat: NEW_CHAT, afterTurn: 0 })
  }

  const [stopping, setStopping] = useState(false)
  useEffect(() => setStopping(false), [working, chat])
  const responseId = sending ? sending.responseId : thread?.lastResponseId
  const stop = async (): Promise<void> => {
    const [cause] = running?.events ?? []
    // A turn that no message began has no response to cancel.
    const byMessage = sending || (cause?.event.type === 'input' && cause.event.kind === 'message') || !mayOperate()
    if (byMessage) await change('POST', `v1/responses/${responseId}/cancel`)
    else await change('POST', threadPath(chat, 'stop'), { body: { turn: running?.turn } })
    setStopping(true)
  }
  const readOnly = thread && !isOwnChat(thread)
  const actionsFor = (execution: Execution): ComponentChildren => {
    // A decision that is sent as a message has a response, so the answer that follows it streams.
    const isOwn = !readOnly && execution.status === 'awaitingApproval' && mayApprove(execution)
    if (isOwn && !(execution.approval?.approvers && mayOperate()))
      return <OwnDecision execution={execution} say={say} />
    return <Settle threadId={chat} execution={execution} />
  }

  return (
    <div class="chat">
      <header class="page-head">
        <h1>Chat</h1>
        <div class="actions">
          {thread && <a href={threadLink(chat)}>Inspect thread</a>}
          <EarlierChats current={chat} />
          <button aria-disabled={!threadId} onClick={() => (location.hash = chatLink(NEW_CHAT))}>
            New chat
          </button>
        </div>
      </header>
      <Transcript key={chat} sent={sending?.id}>
        {!threadId && messages.length === 0 && <Welcome say={say} />}
        {loading && messages.length === 0 && <Loading />}
        {unreadBefore.has(first) && watch && (
          <div class="pager">
            <ActionButton act={() => watch.loadBefore(first)}>Show earlier turns</ActionButton>
          </div>
        )}
        <div role="log" aria-label="Conversation" aria-busy={working}>
          {turns.map((turn) => {
            const liveText = texts[messages.find((message) => message.turn === turn)?.id ?? '']
            return <Conversation key={turn.turn} {...{ turn, executions, actionsFor, liveText }} />
          })}
          {messages.map(
            (message) =>
              !message.turn && <Unsettled key={message.id} {...{ message, lastTurn }} liveText={texts[message.id]} />,
          )}
        </div>
        {working && <Progress turn={running} liveText={sending && (texts[sending.id] ?? '')} stopping={stopping} />}
        {gone && <p class="notice warn">This thread was erased. Your next message starts a new one.</p>}
        {error ? <Failure error={error} retry={watch?.refresh} /> : null}
      </Transcript>
      {readOnly ? (
        <p class="composer quiet">This is someone else’s conversation, so you can only read it.</p>
      ) : (
        <Composer busy={working || loading} onSend={say} onStop={working && responseId ? stop : undefined} />
      )}
    </div>
  )
}

/** Whoever may chat may answer their own request, as any caller of the API does. */
function OwnDecision({ execution, say }: { execution: Execution; say(input: object[]): void }): VNode {
  const decide = (approve: boolean) => () =>
    say([{ type: 'mcp_approval_response', approval_request_id: execution.id, approve }])
  return (
    <div class="actions">
      <ActionButton primary act={decide(true)}>
        Approve
      </ActionButton>
      <ActionButton act={decide(false)}>Deny</ActionButton>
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
