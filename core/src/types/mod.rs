//! The small types and helpers that every other module uses. They depend on nothing else in this crate.

pub(crate) mod error;
pub(crate) mod id;
pub(crate) mod prompt;
pub(crate) mod settings;
pub(crate) mod tool_category;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// For our own types, which have no map with other keys than strings.
pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our own types serialize")
}

/// Ignores poisoning: every holder leaves the data consistent between statements.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a message: the first of them, quoted, and how many more there are.
pub(crate) fn name_files(files: &[impl std::fmt::Debug]) -> String {
    const MAX_NAMED: usize = 20;
    let named: Vec<_> = files.iter().take(MAX_NAMED).map(|file| format!("{file:?}")).collect();
    match files.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more files", named.join(", ")),
    }
}
