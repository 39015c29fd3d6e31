//! The user's list of trusted repositories.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Method, creation::judged_record};
use crate::{
    catalog::{PROJECT_FOLDER, project_of},
    error::{Error, ErrorCode, Result},
    id::SessionId,
    methods::Backend,
    model::{Environment, FolderTrust, NewSession, TrustQuestion},
    session::Launcher,
    store::blocking,
    trust::{Decisions, covers, unit_of},
};

/// Trusts the repository that holds a directory, or that directory if it is in none.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct AddTrust {
    pub(crate) directory: PathBuf,
}

impl Method for AddTrust {
    const NAME: &str = "trust.add";
    type Output = FolderTrust;

    async fn run(self, backend: &Arc<Backend>) -> Result<FolderTrust> {
        let trust = |decisions: &mut Decisions, folder: &Path| {
            decisions.declined.remove(folder);
            decisions.trusted.insert(folder.to_owned());
        };
        decide(backend, unit(&self.directory)?, trust).await
    }
}

/// Takes trust back. A running agent is relaunched without the repository's settings before its next turn.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct RemoveTrust {
    pub(crate) directory: PathBuf,
    /// The user was asked and said no, so `trust.question` leaves it out from now on.
    #[serde(default)]
    pub(crate) declined: bool,
}

impl Method for RemoveTrust {
    const NAME: &str = "trust.remove";
    type Output = FolderTrust;

    async fn run(self, backend: &Arc<Backend>) -> Result<FolderTrust> {
        // An entry can outlive its folder, or the folder can have become part of a repository.
        let is_listed = backend.launcher.trust.read()?.trusted.contains(&self.directory);
        let folder = if is_listed { self.directory } else { unit(&self.directory)? };
        let distrust = move |decisions: &mut Decisions, folder: &Path| {
            decisions.trusted.remove(folder);
            decisions.declined.remove(folder);
            decisions.declined.extend(self.declined.then(|| folder.to_owned()));
        };
        decide(backend, folder, distrust).await
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ListTrust {}

impl Method for ListTrust {
    const NAME: &str = "trust.list";
    type Output = Vec<PathBuf>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Vec<PathBuf>> {
        Ok(backend.launcher.trust.read()?.trusted.into_iter().collect())
    }
}

/// What to ask the user before that session is created, if anything. It runs nothing.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct GetTrustQuestion {
    pub(crate) session: NewSession,
}

impl Method for GetTrustQuestion {
    const NAME: &str = "trust.question";
    type Output = Option<TrustQuestion>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Self::Output> {
        backend.with_files(move |launcher| self.ask(launcher)).await
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.session.environment)
    }
}

impl GetTrustQuestion {
    fn ask(mut self, launcher: &Launcher) -> Result<Option<TrustQuestion>> {
        let environment = self.session.environment.take();
        let cwd = self.session.cwd.canonicalize().unwrap_or_default();
        let question =
            match (judged_record(launcher, &SessionId::random(), self.session, environment.as_ref()), project_of(&cwd))
            {
                (Ok((_, verdict)), _) => TrustQuestion {
                    required: !verdict.refused.is_empty(),
                    files: [verdict.refused, verdict.left_out].concat(),
                    folders: verdict.untrusted,
                },
                (Err(error), Some(project)) if error.code == ErrorCode::WorkdirUntrusted => TrustQuestion {
                    folders: vec![unit_of(project)],
                    files: vec![project.join(PROJECT_FOLDER)],
                    required: true,
                },
                (Err(error), _) => return Err(error),
            };
        let declined = launcher.trust.read()?.declined;
        let is_new = question.folders.iter().any(|folder| !declined.contains(folder));
        Ok(Some(question).filter(|question| is_new && !question.files.is_empty()))
    }
}

fn unit(directory: &Path) -> Result<PathBuf> {
    let real = directory.canonicalize().ok().filter(|real| directory.is_absolute() && real.is_dir());
    real.map(|real| unit_of(&real)).filter(|unit| unit.to_str().is_some()).ok_or_else(|| {
        let fault = if directory.exists() { "is not the absolute UTF-8 path of a directory" } else { "does not exist" };
        Error::new(ErrorCode::InvalidWorkdir, format!("{directory:?} {fault}"))
    })
}

async fn decide(
    backend: &Backend,
    folder: PathBuf,
    change: impl FnOnce(&mut Decisions, &Path) + Send + 'static,
) -> Result<FolderTrust> {
    let launcher = backend.launcher.clone();
    let decide = |decisions: &mut Decisions| {
        change(decisions, &folder);
        let trusted_through = decisions.trusted.iter().rfind(|unit| covers(unit, &folder)).cloned();
        FolderTrust { folder, trusted_through }
    };
    blocking(move || launcher.trust.change(decide)).await
}
