export { planCalls } from './gate'
