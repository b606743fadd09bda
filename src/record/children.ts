// A child's id begins with a digest of its parent's, so the children of a thread can be listed without an index.
import { digest } from './names'

export function childrenPrefix(parentId: string): string {
  return digest(['children', parentId], 16)
}

export function childIdFor(parentId: string, executionId: string): string {
  return childrenPrefix(parentId) + digest(executionId, 16)
}
