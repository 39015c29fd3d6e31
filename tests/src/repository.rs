//! A Git repository in a sandbox's working directory.

use std::path::{Path, PathBuf};

use crate::Sandbox;

/// The lines of `poem.txt`.
pub const POEM: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

impl Sandbox {
    /// Makes the working directory a repository on `main`. Its one commit has `poem.txt`, `notes.txt`, `src/lib.txt`
    /// and a `.gitignore` for `*.env` and `build/`.
    pub fn with_repository(self) -> Self {
        self.make_repository();
        self
    }

    /// The same in place.
    pub fn make_repository(&self) {
        self.write(self.home().join(".gitconfig"), "[user]\nname = Tester\nemail = tester@example.com\n");
        self.git(&["init", "--quiet", "--initial-branch=main"]);
        for (path, text) in [("poem.txt", POEM), ("notes.txt", "notes\n"), ("src/lib.txt", "lib\n")] {
            self.write(path, text);
        }
        self.commit(".gitignore", "*.env\nbuild/\n");
    }

    /// Runs Git in the working directory, and gives its output without the last line break.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.git_in(&self.work(), args)
    }

    /// The same in another folder.
    #[track_caller]
    pub fn git_in(&self, folder: &Path, args: &[&str]) -> String {
        self.command("git").args(args).current_dir(folder).run().success().stdout.trim_end().to_owned()
    }

    /// Writes a file, and commits all that has changed.
    pub fn commit(&self, path: &str, text: impl AsRef<[u8]>) {
        self.write(path, text);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message", &format!("Change {path}")]);
    }

    /// The top of that session's worktree.
    #[track_caller]
    pub fn worktree(&self, session: &str) -> PathBuf {
        let line = self.supermux(["status", session, "--json"]).run().success().line("session");
        line["worktree"]["path"].as_str().unwrap_or_else(|| panic!("it has no worktree: {line}")).into()
    }
}
