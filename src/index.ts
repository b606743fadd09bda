export { registerFunctions, type RegisterOptions, type RouteName } from './functions/register'
export type { AppHandle } from './functions/handle'
export { TurnkeepError } from './errors'
export {
  DuplicateOperationError,
  TurnAlreadyFinishedError,
  TurnFinishedError,
  TypeNotRegisteredError,
  UnsavableValueError,
} from './record/errors'
export type { EventStore } from './threads/stores/event-store'
export type { ExecutionIntent, ExecutionUpdate, ToolExecutionStore } from './threads/stores/execution-store'
export type { MessageStore } from './threads/stores/message-store'
export type {
  Checkpoint,
  CheckpointInfo,
  Decision,
  Delivery,
  Envelope,
  ExecutionStatus,
  InputEdit,
  InputKind,
  JournalAttachment,
  JournalTurn,
  Message,
  Origin,
  Provenance,
  Rating,
  StateType,
  StopCause,
  StateTypes,
  StepEnding,
  Task,
  TaskStatus,
  ThreadEvent,
  ToolExecution,
  Usage,
  User,
} from './record/views'
export type { Source } from './record/head'
export type { StateStore } from './threads/stores/state-store'
export { createStores, type StoreOptions, type Stores } from './threads/stores/stores'
export type {
  AfterTurnContext,
  Agent,
  AgentState,
  AiSdkTool,
  AnyTool,
  AnyWorkflow,
  ApprovalContext,
  Attachment,
  AttachmentOptions,
  OutgoingFile,
  BeforeReplyContext,
  BeforeToolContext,
  BeforeTurnContext,
  ToolRuling,
  ForInput,
  Schedule,
  ScheduleContext,
  ScheduledMessage,
  SendResult,
  SubAgent,
  Handler,
  InProgress,
  ProviderTool,
  Reminder,
  Replies,
  StepContext,
  StepOptions,
  Tool,
  ToolContext,
  ToolOptions,
  Toolset,
  ToolsetContext,
  ToolsetToolOptions,
  Turn,
  TurnContext,
  TurnSetup,
} from './agent/agent'
export { defineAgent, tool } from './agent/define-agent'
export type { Duration } from './agent/duration'
export { workflow } from './agent/workflow'
export type {
  Flow,
  FlowStepOptions,
  FormAnswer,
  FormOptions,
  FormValue,
  Workflow,
  WorkflowDefinition,
} from './agent/workflow'
export type { StartOptions, TaskFilter, Tasks } from './engine/tasks/tasks'
export { mcp, type McpOptions } from './agent/mcp/mcp'
export type { McpHeaders } from './agent/mcp/mcp-server'
export type { Model, ModelSettings } from './agent/model/ports'
export { StepUnknownError } from './engine/handlers/errors'
export type { Quote } from './record/head'
