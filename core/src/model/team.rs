//! An agent definition with all that it can delegate to, as plain data. It is a stored format.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::NewSession;

/// Members by name. A session keeps the team that it was created with, and hands it to its children.
pub(crate) type Team = BTreeMap<String, Member>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Member {
    pub(crate) description: String,
    /// What its sessions are like. An empty `cwd` leaves that to the caller.
    pub(crate) session: NewSession,
    /// The name of each member that it can delegate to, by the key that its model uses.
    pub(crate) subagents: BTreeMap<String, String>,
    /// Its model may allow what its descendants ask for.
    #[serde(default)]
    pub(crate) approves_for_subagents: bool,
    /// It came with a repository that the user did not trust, so it can only tighten a policy.
    #[serde(default)]
    pub(crate) untrusted: bool,
    /// The file that it was just read from, if that came with a repository.
    #[serde(skip)]
    pub(crate) repo_file: Option<PathBuf>,
}

impl Member {
    /// The session that a caller gets who asks for this member. What the caller sets comes first.
    pub(crate) fn session_for(&self, wanted: NewSession) -> NewSession {
        let own = self.session.clone();
        let cwd = if own.cwd.as_os_str().is_empty() { &wanted.cwd } else { &own.cwd }.clone();
        NewSession { agent: own.agent.clone(), cwd, ..wanted.over(own) }
    }
}

/// A definition that comes with the session that uses it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct InlineDefinition {
    /// What it is good for. An agent that can delegate to it is told this.
    pub(crate) description: String,
    /// What its sessions are like. `agent` is the agent that runs it. It has no `id`, `environment` or `definitions`.
    pub(crate) session: NewSession,
    /// The agent or definition that it can delegate to, by the key that its model uses.
    pub(crate) subagents: BTreeMap<String, String>,
    /// Its model may allow what its descendants ask for, unless the session's caller gave a policy.
    pub(crate) approves_for_subagents: bool,
}

impl From<InlineDefinition> for Member {
    fn from(InlineDefinition { description, session, subagents, approves_for_subagents }: InlineDefinition) -> Self {
        Self { description, session, subagents, approves_for_subagents, ..Self::default() }
    }
}
