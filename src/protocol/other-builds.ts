export { mayLeaveToOtherBuild } from './hold'
