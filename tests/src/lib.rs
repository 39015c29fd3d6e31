//! End-to-end tests of supermux on real processes.
