export { botStorage } from './bot-storage'
export { ConversationIdFactory, type DelegatedConversation, type ResolvedConversation } from './conversation-ids'
export { type Bot, hostBot, type HostBotOptions } from './host-bot'
export { step, turnOf } from './step'
