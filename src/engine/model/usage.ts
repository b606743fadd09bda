export { addUsage } from '../../record/usage'
