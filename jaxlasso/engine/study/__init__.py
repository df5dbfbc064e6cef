"""Long studies: chunks, checkpoints and several processes."""
