/** Where a turn's answer came from. A turn that the model had no part in has only its `version`. */
export interface Provenance {
  version?: string
  /** The model of the turn's last step. */
  model?: string
  /** The id of the agent's instructions and tools, which an export has among its `setups`. */
  setup?: string
  /** A hash of what `beforeTurn` and the caller added to the instructions. */
  addedInstructions?: string
  /** The titles of the sources that the model was given. */
  sources?: string[]
}
