//! Keeps a [`Conversation`] current. It begins near the end, and reads earlier events only when they are scrolled to.

use std::time::Duration;

use supermux_core::{Api, Session, SessionSnapshot};
use tokio::time::{Instant, timeout_at};

use super::{conversation::Conversation, pane::Pane, screen::Input};
use crate::{
    client::live::{LiveSession, SessionStatus, Update},
    failure::Result,
    terminal::style,
};

/// Updates are gathered for this long before they are drawn.
const FRAME: Duration = Duration::from_millis(25);
const REPLAY_FRAME: Duration = Duration::from_millis(150);
const FIRST_EVENTS: u64 = 1000;

pub(super) struct Follower {
    api: Api,
    pub(super) session: Session,
    live: LiveSession,
    pub(super) conversation: Conversation,
    /// `None` while the stored events are read.
    pub(super) status: Option<Box<SessionStatus>>,
    /// The events up to this one are not shown.
    pub(super) skipped: u64,
    /// While earlier events are read: what was in view.
    replaced: Option<Pane>,
}

impl Follower {
    pub(super) fn new(api: &Api, snapshot: &SessionSnapshot) -> Self {
        Self::after(api, api.sessions().handle(&snapshot.session_id), snapshot.seq.saturating_sub(FIRST_EVENTS))
    }

    fn after(api: &Api, session: Session, skipped: u64) -> Self {
        let (live, mut conversation) = (LiveSession::start(api, &session, skipped), Conversation::new());
        if skipped > 0 {
            conversation.pane.push(style::QUIET, "(scroll up for what came before)");
        }
        Self { api: api.clone(), session, live, conversation, status: None, skipped, replaced: None }
    }

    /// Waits for news, and takes all that comes within a frame. Cancel safe.
    pub(super) async fn advance(&mut self) -> Result<()> {
        let (update, is_replay) = (self.live.next().await?, self.status.is_none());
        self.apply(update)?;
        let until = Instant::now() + if is_replay { REPLAY_FRAME } else { FRAME };
        while !(is_replay && self.status.is_some())
            && Instant::now() < until
            && let Ok(update) = timeout_at(until, self.live.next()).await
        {
            self.apply(update?)?;
        }
        Ok(())
    }

    fn apply(&mut self, update: Update) -> Result<()> {
        match update {
            Update::Event(event) => return self.conversation.apply(*event),
            Update::SessionStatus(status) => self.status = Some(status),
        }
        self.replaced.take().iter().for_each(|old| self.conversation.pane.take_view_of(old));
        Ok(())
    }

    pub(super) fn pane(&mut self) -> &mut Pane {
        self.replaced.as_mut().unwrap_or(&mut self.conversation.pane)
    }

    /// Whether the input was for scrolling.
    pub(super) fn scroll(&mut self, input: &Input) -> bool {
        if !self.pane().scroll(input) {
            return false;
        }
        let pane = &self.conversation.pane;
        if let Some(status) =
            self.status.as_ref().filter(|_| self.skipped > 0 && pane.is_at_top() && !pane.has_dropped())
        {
            let shown = status.session.seq.saturating_sub(self.skipped).max(FIRST_EVENTS);
            let longer = Self::after(&self.api, self.session.clone(), self.skipped.saturating_sub(shown * 9));
            self.replaced = Some(std::mem::replace(self, longer).conversation.pane);
        }
        true
    }
}
