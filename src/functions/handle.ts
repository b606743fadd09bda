import type { ScheduledMessage, SendResult } from '../agent/agent'
import type { Tasks } from '../engine/tasks/tasks'
import type { Runtime } from './runtime'

/** What the app's own functions can do without HTTP. */
export interface AppHandle {
  tasks: Tasks
  /** Puts a message into a thread, once for each `key`. Someone who cannot be reached is a result, and not an error. */
  send(message: ScheduledMessage, options?: { key?: string }): Promise<SendResult>
}

/** Nothing is loaded until a method is called. */
export function handleOf(runtime: () => Promise<Runtime>): AppHandle {
  const tasks = async (): Promise<Tasks> => (await runtime()).engine.tasks
  return {
    tasks: {
      start: async (...args) => (await tasks()).start(...args),
      prompt: async (...args) => (await tasks()).prompt(...args),
      get: async (...args) => (await tasks()).get(...args),
      list: async (...args) => (await tasks()).list(...args),
      signal: async (...args) => (await tasks()).signal(...args),
      cancel: async (...args) => (await tasks()).cancel(...args),
    },
    send: async (message, { key } = {}) =>
      (await import('../frontends/bot/proactive-route')).sendFromApp((await runtime()).engine, message, key),
  }
}
