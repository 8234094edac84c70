"""Running, storing, evaluating and comparing a policy's episodes."""
