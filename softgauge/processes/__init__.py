"""Starting and stopping the servers that a workspace needs."""
