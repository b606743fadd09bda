export { asSchema } from 'ai'
