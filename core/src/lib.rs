//! Coding-agent sessions that survive the death of their host.
