//! Searching conversations, listing an agent's own, and lending one to its own interface.

use std::{path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Backend, Method, paging};
use crate::{
    error::{Error, Result},
    id::SessionId,
    model::{Environment, Loan, Page, PageRequest, SavedConversation, SearchMatch},
    session::{Envelope, commands},
    types::to_json,
};

const MAX_SEARCH_BYTES: usize = 1024;

/// A page of the tasks, corrections and outside messages that hold a text, in any letter case, oldest first.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SearchSessions {
    pub(crate) text: String,
    /// Only in the sessions of this group.
    pub(crate) group: Option<String>,
    #[serde(default)]
    pub(crate) page: PageRequest,
}

impl Method for SearchSessions {
    const NAME: &str = "sessions.search";
    const READS: bool = true;
    type Output = Page<SearchMatch>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Self::Output> {
        let Self { text, group, page } = self;
        if text.trim().is_empty() || text.len() > MAX_SEARCH_BYTES {
            return Err(Error::invalid_input("a text to search for is not blank, and has at most 1 KiB"));
        }
        let filter = to_json(&(&text, &group));
        let read = backend.store.read(move |store| {
            paging::read(store, "tasks", &filter, &page, |span| store.search(&text, group.as_deref(), span))
        });
        read.await
    }
}

/// The conversations that an agent's own files have for a directory, newest first.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ListConversations {
    pub(crate) agent: String,
    pub(crate) cwd: PathBuf,
    /// Where the agent's files are. Without it the host's own says so.
    pub(crate) environment: Option<Environment>,
}

impl Method for ListConversations {
    const NAME: &str = "agents.conversations";
    const READS: bool = true;
    type Output = Vec<SavedConversation>;

    async fn run(self, backend: &Arc<Backend>) -> Result<Self::Output> {
        let environment = self.environment.unwrap_or_else(Environment::current);
        backend.with_files(move |launcher| launcher.saved_conversations(&self.agent, &self.cwd, &environment)).await
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.environment)
    }
}

/// Stops an idle session's agent, and lends its conversation to the agent's own interface. Prompts wait meanwhile.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct LendSession {
    pub(crate) session_id: SessionId,
    /// The absolute path of a file on which the caller holds an exclusive `flock`. The loan ends with that lock.
    pub(crate) lock: PathBuf,
}

impl Method for LendSession {
    const NAME: &str = "sessions.lend";
    type Output = Loan;

    async fn run(self, backend: &Arc<Backend>) -> Result<Loan> {
        if !self.lock.is_absolute() || !self.lock.is_file() {
            return Err(Error::invalid_input("the lock is not the absolute path of a file"));
        }
        let loan = backend.engine.submit(&self.session_id, commands::Lend(self.lock)).await?;
        backend.engine.wait_until(&self.session_id, |now| now.agent_pid.is_none()).await.map(|_| loan)
    }
}

/// Ends a loan at once. The turns that were taken meanwhile become events.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct TakeSessionBack {
    pub(crate) session_id: SessionId,
    pub(crate) lock: PathBuf,
    /// Where the agent's files are, if its keeper holds no variables.
    pub(crate) environment: Option<Environment>,
}

impl Method for TakeSessionBack {
    const NAME: &str = "sessions.takeBack";
    type Output = ();

    async fn run(self, backend: &Arc<Backend>) -> Result<()> {
        let mail = Envelope::from(commands::TakeBack(self.lock)).with_environment(self.environment);
        backend.engine.submit(&self.session_id, mail).await
    }

    fn environment(&mut self) -> Option<&mut Option<Environment>> {
        Some(&mut self.environment)
    }
}
