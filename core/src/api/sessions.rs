//! All sessions of a host.

use super::{Api, Session, Submission, Subscription};
use crate::{
    error::{ErrorCode, Result},
    id::SessionId,
    methods::{
        AdoptSession, CloseSession, CreateSession, ForgetSession, GetOrCreateSession, GetSession, ListSessions,
        RunSession, SearchSessions,
    },
    model::{CloseMode, NewSession, Page, PageRequest, SearchMatch, SendOptions, SessionFilter, SessionSnapshot},
    prompt::Prompt,
};

/// Creates and finds sessions.
#[derive(Clone, Debug)]
pub struct Sessions(pub(super) Api);

impl Sessions {
    /// Creates a session and waits until its agent takes prompts. If the agent cannot start, nothing
    /// of the session is left.
    pub async fn create(&self, session: NewSession) -> Result<Session> {
        let snapshot = self.0.call(CreateSession { session, key: None }).await?;
        Ok(Session::new(&self.0, snapshot.session_id))
    }

    /// The session with the id that `session` has, opened again if it was closed, or else a new one. One that is
    /// stored keeps its options, and must be of the same agent or definition.
    pub async fn get_or_create(&self, session: NewSession) -> Result<Session> {
        let snapshot = self.0.call(GetOrCreateSession { session }).await?;
        Ok(Session::new(&self.0, snapshot.session_id))
    }

    /// Stores a session together with its first task, and does not wait for the agent: if that
    /// cannot start, the task fails. With a key and no id, the id follows from the key.
    pub async fn run(
        &self,
        session: NewSession,
        prompt: impl Into<Prompt>,
        options: SendOptions,
    ) -> Result<Submission> {
        let receipt = self.0.call(RunSession { session, prompt: prompt.into(), options }).await?;
        Ok(Submission::new(&self.0, receipt))
    }

    /// Stores a closed session for a conversation that the agent already has. It launches nothing.
    pub async fn adopt(&self, session: NewSession, agent_session_id: impl Into<String>) -> Result<Session> {
        let snapshot =
            self.0.call(AdoptSession { session, agent_session_id: agent_session_id.into(), key: None }).await?;
        Ok(Session::new(&self.0, snapshot.session_id))
    }

    /// The stored session with that id, open or not.
    pub async fn get(&self, id: &SessionId) -> Result<Session> {
        let snapshot = self.0.call(GetSession { session_id: id.clone(), after_revision: None }).await?;
        Ok(Session::new(&self.0, snapshot.session_id))
    }

    /// A handle for that id, without asking whether there is such a session.
    pub fn handle(&self, id: &SessionId) -> Session {
        Session::new(&self.0, id.clone())
    }

    /// The session with that id, if it is open and this host follows it.
    pub async fn live(&self, id: &SessionId) -> Result<Option<Session>> {
        match self.0.call(GetSession { session_id: id.clone(), after_revision: None }).await {
            Ok(snapshot) => {
                Ok((snapshot.state.is_open() && !snapshot.detached).then(|| Session::new(&self.0, id.clone())))
            }
            Err(error) if error.code == ErrorCode::SessionNotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The sessions that exist now, oldest first.
    pub fn list(&self, filter: SessionFilter) -> Subscription<SessionSnapshot> {
        Subscription::paged(&self.0, PageRequest::default(), move |api, page| {
            // Finding the newest of the closed ones costs the same for every page.
            let page = if filter.closed_limit.is_some() { page.with_limit(1000) } else { page };
            let filter = filter.clone();
            async move { api.call(ListSessions { filter, page }).await.map(Page::into_parts) }
        })
    }

    /// The tasks whose prompts or answers hold that text, in any letter case, oldest first.
    pub fn search(&self, text: &str, group: Option<&str>) -> Subscription<SearchMatch> {
        let (text, group) = (text.to_owned(), group.map(str::to_owned));
        Subscription::paged(&self.0, PageRequest::default(), move |api, page| {
            let search = SearchSessions { text: text.clone(), group: group.clone(), page: page.with_limit(1000) };
            async move { api.call(search).await.map(Page::into_parts) }
        })
    }

    /// One page of [`Sessions::list`].
    pub async fn page(&self, filter: SessionFilter, page: PageRequest) -> Result<Page<SessionSnapshot>> {
        self.0.call(ListSessions { filter, page }).await
    }

    /// Closes a session. When a shutdown returns, nothing of it runs. An unknown id succeeds.
    pub async fn close(&self, id: &SessionId, mode: CloseMode) -> Result<()> {
        self.0.call(CloseSession { session_id: id.clone(), mode }).await
    }

    /// Deletes a closed session with its tasks and events. The agent keeps its own conversation.
    pub async fn forget(&self, id: &SessionId) -> Result<()> {
        self.0.call(ForgetSession { session_id: id.clone() }).await
    }
}
