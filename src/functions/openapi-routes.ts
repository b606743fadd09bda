import { z } from 'zod'
import { responsesRequest } from '../frontends/responses/request'
import type { Operation } from './openapi'
import { outcomeBody, resolutionBody } from './operations-outcome'
import { proactiveBody } from './proactive'
import { retrieveQuery } from './responses'
import { decisionBody } from './threads-actions'
import { attentionQuery, eventsQuery, listQuery, pageQuery } from './threads-reads'
import { userBody } from './users'

const error = z.object({
  error: z.object({ message: z.string(), type: z.string(), param: z.string().nullable(), code: z.string() }),
})
const openAi = { error, mediaTypes: ['application/json', 'text/event-stream'] }
const thread = '/threads/{threadId}'

const pages = ['Messages', 'Turns', 'Executions', 'Checkpoints'].map((name): Operation => {
  const part = name.toLowerCase()
  return { method: 'get', path: `${thread}/${part}`, id: `list${name}`, summary: `List ${part}`, query: pageQuery }
})

/** The routes of the `responses`, `threads`, `users` and `operations` functions. */
// prettier-ignore
export const apiOperations: Operation[] = [
  { path: '/v1/responses', id: 'createResponse', summary: 'Ask the agent', request: responsesRequest, header: 'Idempotency-Key', ...openAi },
  { method: 'get', path: '/v1/responses/{responseId}', id: 'getResponse', summary: 'Get a response', query: retrieveQuery, ...openAi },
  { method: 'get', path: '/threads', id: 'listThreads', summary: 'List threads', query: listQuery },
  { method: 'get', path: '/threads/attention', id: 'listAttention', summary: 'List threads that need attention', query: attentionQuery },
  { method: 'get', path: thread, id: 'getThread', summary: 'Get a thread and its concerns' },
  ...pages,
  { method: 'get', path: `${thread}/turns/{turn}`, id: 'getTurn', summary: 'Get a turn' },
  { method: 'get', path: `${thread}/executions/{executionId}`, id: 'getExecution', summary: 'Get an execution' },
  { method: 'get', path: `${thread}/events`, id: 'followEvents', summary: 'Replay events, then follow them', query: eventsQuery, header: 'Last-Event-ID', mediaTypes: ['text/event-stream'] },
  { method: 'get', path: `${thread}/export`, id: 'exportThread', summary: 'Export a thread' },
  { method: 'delete', path: thread, id: 'eraseThread', summary: 'Erase a thread', status: 204 },
  { path: `${thread}/executions/{executionId}/resolve`, id: 'resolveExecution', summary: 'Say what became of a call, or run it again', request: resolutionBody },
  { path: `${thread}/executions/{executionId}/decide`, id: 'decideExecution', summary: 'Approve or deny a call', request: decisionBody },
  { path: `${thread}/replies/{replyId}/retry`, id: 'retryReply', summary: 'Send an undelivered reply again', status: 204 },
  { method: 'delete', path: `${thread}/replies/{replyId}`, id: 'dismissReply', summary: 'Forget an undelivered reply', status: 204 },
  { method: 'delete', path: `${thread}/checkpoints/{checkpointId}`, id: 'deleteCheckpoint', summary: 'Delete a checkpoint', status: 204 },
  { method: 'delete', path: `${thread}/state`, id: 'deleteState', summary: 'Delete all checkpoints', status: 204 },
  { path: `${thread}/resume`, id: 'resumeThread', summary: 'Have a blocked thread try again', status: 204 },
  { path: '/proactive', id: 'sendProactive', summary: 'Send a text or a prompt into a thread', request: proactiveBody, header: 'Idempotency-Key', status: 202 },
  { path: '/users/export', id: 'exportUser', summary: "Export a person's data", request: userBody },
  { path: '/users/erase', id: 'eraseUser', summary: "Erase a person's data", request: userBody },
  { path: '/operations/{operationId}', id: 'completeOperation', summary: 'Complete a long operation', request: outcomeBody },
]
