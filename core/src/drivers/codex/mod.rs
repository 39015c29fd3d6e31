//! The codex driver.

pub(super) fn agents() -> Vec<crate::Agent> {
    Vec::new()
}
