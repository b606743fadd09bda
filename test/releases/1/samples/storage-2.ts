import { ConversationState } from '@microsoft/agents-hosting'
import { asStorageV1, BlobStorage } from 'turnkeep/storage'

const storage = new BlobStorage({ url: 'https://NAME.blob.core.windows.net', container: 'data' })
export const conversationState = new ConversationState(asStorageV1(storage))
