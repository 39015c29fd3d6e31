//! What several targets share.

use std::path::Path;

use supermux_core::driver::PrivateDir;

/// A directory of this process's own. A fuzzer never returns, so it is left to `cargo clean`.
pub fn scratch(name: &str) -> PrivateDir {
    let root = PrivateDir::open_root(&Path::new(env!("CARGO_MANIFEST_DIR")).join("target/scratch")).unwrap();
    root.child(&format!("{name}-{}", std::process::id())).unwrap()
}
