export { botStorage } from './state/bot-storage'
export { ConversationIdFactory, type DelegatedConversation, type ResolvedConversation } from './state/conversation-ids'
export { type Bot, hostBot, type HostBotOptions } from './host-bot'
export { step, turnOf } from './step'
