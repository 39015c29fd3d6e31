//! What `supermux doctor` finds out about a machine. It needs no host, and changes nothing.

mod agents;
mod keepers;
mod state;
mod version;
mod worktrees;

use std::{path::Path, time::Duration};

use serde::Serialize;

use crate::{
    config::{Config, is_present},
    driver::Agent,
};

/// One thing that was looked at.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// `config`, `state`, `keepers`, `systemd`, `worktrees`, `agents`, or an agent's name.
    pub subject: String,
    /// How much it matters.
    pub level: Level,
    /// What was found.
    pub message: String,
    /// What to do about it. All but [`Level::Ok`] have some.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// For an agent: the same as facts.
    #[serde(flatten)]
    pub installation: Option<Installation>,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// All is well.
    Ok,
    /// It may be just as you want it.
    Note,
    /// Something may fail, or is wasted.
    Warning,
    /// Something will fail.
    Problem,
}

/// An agent's CLI on this machine. What is not known is `None`.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Installation {
    /// The path of its program.
    pub program: Option<String>,
    /// The version that it reports.
    pub version: Option<String>,
    /// The npm package that supermux was tested with.
    pub package: Option<String>,
    /// That package's version.
    pub tested_version: Option<String>,
    /// Whether it has a login, a key or an account. Its service is not asked.
    pub signed_in: Option<bool>,
}

/// Looks at the user's config file, a state directory, the keepers, and the CLIs of those agents.
/// Each CLI has `patience` to print its version, and is ended if the future is dropped.
pub async fn examine(state_dir: &Path, agents: &[Agent], patience: Duration) -> Vec<Finding> {
    let state = state::Survey::of(state_dir);
    let config = Config::of_user(agents);
    let mut findings = vec![match &config {
        Ok(config) => of_config(config, &state),
        Err(error) => Finding::new("config", Level::Problem, &error.message, "correct it, or move the file away"),
    }];
    findings.extend(state.findings());
    findings.extend(keepers::findings(&state));
    findings.extend(worktrees::findings(&state));
    findings.extend(agents::findings(agents, &config.unwrap_or_default(), &state, patience).await);
    findings
}

fn of_config(config: &Config, state: &state::Survey) -> Finding {
    let path = config.file.as_ref().map(|file| file.path.as_path());
    let Some(path) = path.filter(|path| is_present(path)) else {
        let place = path.map(|path| format!(" at {}", path.display())).unwrap_or_default();
        return Finding::ok("config", format!("there is none{place}, and none is needed"));
    };
    let changed = path.metadata().and_then(|file| file.modified()).ok();
    match changed.zip(state.serving_since()) {
        Some((changed, started)) if changed > started => Finding::new(
            "config",
            Level::Note,
            format!("{} has changed since the coordinator started", path.display()),
            "for new limits, access, notifications or logging, run `supermux coordinator stop`; the agents keep running",
        ),
        _ => Finding::ok("config", path.display().to_string()),
    }
}

impl Finding {
    fn ok(subject: &str, message: impl Into<String>) -> Self {
        Self { subject: subject.into(), level: Level::Ok, message: message.into(), advice: None, installation: None }
    }

    fn new(subject: &str, level: Level, message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { level, advice: Some(advice.into()), ..Self::ok(subject, message) }
    }
}
