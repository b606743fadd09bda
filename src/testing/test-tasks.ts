import { randomUUID } from 'node:crypto'
import type { StartOptions, Task, Tasks } from '../engine/tasks/tasks'
import { listTasks, taskView } from '../threads/tasks'
import type { TestApp } from './test-app'

/** In a test a task needs no `key`. */
export interface TestTasks extends Tasks {
  start(workflow: string, input?: unknown, options?: Partial<StartOptions>): Promise<Task>
  prompt(text: string, options?: Partial<StartOptions>): Promise<Task>
}

export function testTasks(app: TestApp): TestTasks {
  const get: Tasks['get'] = (id) => app.records.view(id, taskView)
  const act = async (action: (tasks: Tasks) => Promise<Task>): Promise<Task> => {
    let task!: Task
    await app.act(async () => (task = await app.request(({ tasks }) => action(tasks))))
    return (await get(task.id)) ?? task
  }
  return {
    get,
    list: (filter) => listTasks(app.records, filter),
    start: (workflow, input, { key = randomUUID(), ...more } = {}) =>
      act((tasks) => tasks.start(workflow, input, { key, ...more })),
    prompt: (text, { key = randomUUID(), ...more } = {}) => act((tasks) => tasks.prompt(text, { key, ...more })),
    signal: (...event) => act((tasks) => tasks.signal(...event)),
    cancel: (...task) => act((tasks) => tasks.cancel(...task)),
  }
}
