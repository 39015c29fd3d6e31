//! Decides whether a repository's code, endpoints and allow rules apply to a session. It blocks.
//!
//! The unit of trust is a repository with its worktrees, or a folder that is in none. A trusted
//! folder covers the folders below it, but never a repository that is cloned there. Trust has three
//! sources: the user's [list](TrustList), the session's own `trust` option, and the agent's records.

mod front_matter;
mod list;

use std::{
    collections::BTreeSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::process::geteuid;

pub(crate) use self::{
    front_matter::is_only_text,
    list::{Decisions, TrustList},
};
use crate::{
    driver::{ProjectSettings, Workdir},
    error::{Error, ErrorCode, Result},
    repository::repository_of,
    types::name_files,
};

/// What gets trusted when the user trusts `folder`.
pub(crate) fn unit_of(folder: &Path) -> PathBuf {
    repository_of(folder).unwrap_or_else(|| folder.to_owned())
}

/// Whether trust in `unit` covers `folder`.
pub(crate) fn covers(unit: &Path, folder: &Path) -> bool {
    repository_of(folder).map_or_else(|| folder.starts_with(unit), |repository| repository == unit)
}

/// What trust says about one agent in one working directory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Verdict {
    /// The project's settings apply in full.
    pub(crate) trusted: bool,
    /// The files that the agent goes without.
    pub(crate) left_out: Vec<PathBuf>,
    /// The untrusted files that cannot be left out.
    pub(crate) refused: Vec<PathBuf>,
    /// What the user would have to trust.
    pub(crate) untrusted: Vec<PathBuf>,
}

impl Verdict {
    /// `listed` is the user's list, and `for_session` what the session's own option trusted.
    pub(crate) fn new(
        settings: ProjectSettings,
        workdir: Workdir<'_>,
        listed: &BTreeSet<PathBuf>,
        for_session: Option<&Path>,
    ) -> Self {
        let (cwd, home) = (workdir.path(), workdir.home());
        let own_unit = unit_of(cwd);
        let is_listed = |folder: &Path| match repository_of(folder) {
            Some(repository) => listed.contains(&repository),
            None => folder.ancestors().any(|above| listed.contains(above)),
        };
        // Both mean "run it as the bare CLI would", which takes in the user's own files in the folders above.
        let is_vouched_for = settings.trusted_by_agent || for_session.is_some_and(|unit| covers(unit, cwd));
        let distrusted_unit = |file: &PathBuf| {
            let folder = folder_of(file, cwd, &own_unit);
            let unit = unit_of(folder);
            let is_trusted = Some(folder) == home.as_deref()
                || is_listed(folder)
                || (is_vouched_for && (unit == own_unit || is_users_own(file)));
            (!is_trusted).then_some(unit)
        };

        let files = settings.left_out.iter().chain(&settings.unavoidable);
        let mut units: BTreeSet<_> = files.filter_map(distrusted_unit).collect();
        if !is_vouched_for && !is_listed(cwd) {
            units.insert(own_unit.clone());
        }
        if units.is_empty() {
            return Self { trusted: true, ..Self::default() };
        }
        let is_covered = |unit: &&PathBuf| units.iter().any(|other| other != *unit && covers(other, unit));
        Self {
            trusted: false,
            refused: settings.unavoidable.iter().filter(|file| distrusted_unit(file).is_some()).cloned().collect(),
            untrusted: units.iter().filter(|unit| !is_covered(unit)).cloned().collect(),
            left_out: settings.left_out,
        }
    }

    /// Refuses an agent that would run an untrusted file.
    pub(crate) fn check(&self, agent: &str) -> Result<()> {
        if self.refused.is_empty() {
            return Ok(());
        }
        let why = format!("{agent} would run code or take settings from {}", name_files(&self.refused));
        Err(self.refusal(&format!("{why}, and cannot be made to leave that out")))
    }

    /// `why` says what an untrusted file would do.
    pub(crate) fn refusal(&self, why: &str) -> Error {
        Error::new(ErrorCode::WorkdirUntrusted, format!("{why}; {}", self.advice()))
    }

    /// Names what is left out, if anything is.
    pub(crate) fn warning(&self) -> Option<String> {
        let files = Some(&self.left_out).filter(|files| !files.is_empty())?;
        let what = format!("the hooks, servers and other settings in {} are left out", name_files(files));
        Some(format!("{what}, because you have not trusted them; {}", self.advice()))
    }

    fn advice(&self) -> String {
        let command = |unit: &PathBuf| format!("`supermux trust {}`", shell_words::quote(&unit.to_string_lossy()));
        format!("if you trust them, run {}", self.untrusted.iter().map(command).collect::<Vec<_>>().join(" and "))
    }
}

/// The folder whose settings `file` belongs to: the working directory, one above it, or its main checkout.
fn folder_of<'a>(file: &'a Path, cwd: &'a Path, own_unit: &'a Path) -> &'a Path {
    let shared = cwd.ancestors().find(|folder| file.starts_with(folder)).unwrap_or(cwd);
    if file.starts_with(own_unit) && own_unit.starts_with(shared) { own_unit } else { shared }
}

/// Anyone can put a file into a shared folder such as `/tmp`.
fn is_users_own(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(|metadata| metadata.uid() == geteuid().as_raw())
}
