export { checkCrashes, type CrashOptions } from './check-crashes'
export { remote } from './remote'
export type { ReplayedCall } from './replay/recorded-calls'
export { replayTurn, type Replay, type ReplayOptions, type ReplaySide } from './replay/replay-turn'
export {
  scriptedModel,
  type Script,
  type ScriptedAnswer,
  type ScriptedCall,
  type ScriptedModel,
  type ScriptedPrompt,
} from './scripted-model'
export { testAgent, type TestAgent, type TestDuration } from './test-agent'
export type { TestOptions } from './test-app'
export type { TestApproval, TestFile, TestForm, TestReply } from './test-channel'
export type { TestTasks } from './test-tasks'
