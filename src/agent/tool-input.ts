export { parseInput } from './tools/input'
