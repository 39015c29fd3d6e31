//! The claude driver.

pub(super) fn agents() -> Vec<crate::Agent> {
    Vec::new()
}
