//! The antigravity driver.

pub(super) fn agents() -> Vec<crate::Agent> {
    Vec::new()
}
