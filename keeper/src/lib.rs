//! A tiny detached process that holds one agent and its journal, and its client.
