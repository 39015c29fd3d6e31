//! Runs programs that are written on the SDKs. `sdk/install` must have run.

use std::{env, path::Path};

use crate::{Invocation, Sandbox, binary};

/// A language that has an SDK.
#[derive(Clone, Copy, Debug)]
pub enum Sdk {
    /// `sdk/typescript`.
    TypeScript,
    /// `sdk/python`.
    Python,
}

impl Sandbox {
    /// Prepares a run of the program of that name among the SDK's test hosts.
    pub fn sdk_host(&self, sdk: Sdk, name: &str) -> Invocation {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("sdk");
        assert!(folder.join(".venv").exists() && folder.join("typescript/dist").exists(), "run sdk/install first");
        let host = match sdk {
            Sdk::TypeScript => {
                let folders = env::var_os("PATH").unwrap_or_default();
                let node = env::split_paths(&folders).map(|it| it.join("node")).find(|it| it.is_file());
                self.command(node.expect("node is on PATH"))
                    .args([folder.join(format!("typescript/test/hosts/{name}.js"))])
            }
            Sdk::Python => {
                let python = self.command(folder.join(".venv/bin/python")).env("PYTHONPATH", folder.join("python/src"));
                // Or a host that is named like a module would be imported in its place.
                python.args(["-P"]).args([folder.join(format!("python/tests/hosts/{name}.py"))])
            }
        };
        host.env("SUPERMUX_PROGRAM", binary("supermux"))
    }
}
