"""The rewrites behind `convert-to-dynamic-shared-memory`."""
