"""Why a caller can or cannot do something, told from a run of the engine itself."""
