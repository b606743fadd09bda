import { useChat } from '@ai-sdk/react'
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses, type UIMessage } from 'ai'

const transport = new DefaultChatTransport({ api: '/api/chat' })
const sendAutomaticallyWhen = lastAssistantMessageIsCompleteWithApprovalResponses

// `messages` come from GET /api/chat/{id}.
export const useAgent = (id: string, messages: UIMessage[]) =>
  useChat({ id, messages, transport, sendAutomaticallyWhen, resume: true })
