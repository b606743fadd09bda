import { contentRoutes } from './contents'
import { listRoutes } from './lists'
import { repairRoutes } from './repairs'

// The lists come first, or "attention" would be taken for a thread's id.
export const routes = [...listRoutes, ...contentRoutes, ...repairRoutes]
