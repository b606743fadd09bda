import { useChat, type UseChatHelpers } from '@ai-sdk/react'
import {
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
} from 'ai'
import { useEffect, useState } from 'react'

export type Message = UIMessage<{ status: 'running' | 'completed' | 'incomplete' | 'stopped' | 'failed' }>

const API = '/api/chat'
const RETRY_MS = 1000

// The server has the history, so only the message concerned is sent.
const transport = new DefaultChatTransport<Message>({
  api: API,
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
    body: {
      id,
      trigger,
      messageId,
      timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      message: messages.find((one) => one.id === messageId) ?? messages.at(-1),
    },
  }),
})

interface Page {
  messages: Message[]
  /** Present if there are earlier messages. */
  cursor?: string
}

async function getPage(url: string): Promise<Page> {
  const response = await fetch(url)
  if (!response.ok) throw new Error(`The chat could not be loaded (${response.status}).`)
  return (await response.json()) as Page
}

const isAnswered = (last?: Message): boolean =>
  !last || (last.role === 'assistant' && last.metadata?.status !== 'running')

/** `useChat`, which also loads the last messages and rejoins a running answer: at first, and when a stream breaks. */
export function useDurableChat(
  id: string,
): UseChatHelpers<Message> & { catchingUp: boolean; loadEarlier?: () => Promise<void> } {
  const url = `${API}/${encodeURIComponent(id)}`
  const [catchingUp, setCatchingUp] = useState(true)
  const [earlier, setEarlier] = useState<string>()
  const chat = useChat<Message>({
    id,
    transport,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    // An answer has its status once the server has stored the message.
    onFinish: ({ message }) => message.metadata?.status === 'running' && setCatchingUp(true),
  })
  const { setMessages, resumeStream, clearError } = chat

  useEffect(() => {
    if (!catchingUp) return
    let wanted = true
    async function load(): Promise<boolean> {
      const { messages, cursor } = await getPage(url)
      if (wanted) {
        setMessages(messages)
        setEarlier(cursor)
      }
      return isAnswered(messages.at(-1))
    }
    void (async () => {
      // The answer may end between the two requests, so the stored messages have the last word.
      while (wanted && !(await load().catch(() => false))) {
        await Promise.all([resumeStream(), new Promise((resolve) => setTimeout(resolve, RETRY_MS))])
      }
      if (!wanted) return
      clearError()
      setCatchingUp(false)
    })()
    return () => void (wanted = false)
  }, [catchingUp, url, setMessages, resumeStream, clearError])

  async function loadEarlier(): Promise<void> {
    const { messages, cursor } = await getPage(`${url}?cursor=${earlier}`)
    // A second click may have brought the same page.
    setMessages((later) => [...messages.filter(({ id }) => !later.some((one) => one.id === id)), ...later])
    setEarlier(cursor)
  }

  // The SDK's own `stop` only closes the connection. This one ends the turn, and the stream tells how it ended.
  const stop = async (): Promise<void> => void (await fetch(`${url}/stop`, { method: 'POST' }))

  const addToolApprovalResponse: typeof chat.addToolApprovalResponse = async (response) => {
    const isInLast = chat.messages.at(-1)?.parts.some((part) => isToolUIPart(part) && part.approval?.id === response.id)
    await chat.addToolApprovalResponse(response)
    // `sendAutomaticallyWhen` looks only at the last message, and the user may have written on since.
    if (!isInLast) await chat.sendMessage()
  }
  return { ...chat, stop, addToolApprovalResponse, catchingUp, loadEarlier: earlier ? loadEarlier : undefined }
}
