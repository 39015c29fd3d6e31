//! The handles that hosts hold. They are the same for an embedded core and for a client.

#[cfg(feature = "accounts")]
mod accounts;
mod agents;
mod requests;
mod session;
mod sessions;
mod subscription;
mod tasks;
#[cfg(feature = "mcp")]
mod tools;
mod trust;
mod worktree;

use std::{collections::BTreeMap, fmt, path::PathBuf, pin::Pin, sync::Arc};

use serde_json::value::RawValue;

#[cfg(feature = "accounts")]
pub use self::accounts::*;
pub use self::{agents::*, requests::*, session::*, sessions::*, subscription::*, tasks::*, trust::*};
use crate::{
    coordinator::RemoteHost,
    error::Result,
    event::{Body, Event},
    id::SessionId,
    methods::{AllEvents, Backend, FindIds, ListFiles, Method, add_environment, decode, encode},
    model::{Environment, EventFilter, Ids},
    stop_notice::StopNotice,
};

/// All that can be asked of a host. A [`Core`](crate::Core) and a [`Client`](crate::Client) both
/// dereference to one, so code that takes an `Api` runs embedded or connected. Clones are cheap.
#[derive(Clone)]
pub struct Api(Route);

#[derive(Clone)]
enum Route {
    Local(Arc<Backend>),
    Remote(Arc<dyn Transport>),
}

/// Carries calls to a host in another process, as often as it takes to get an answer.
pub(crate) trait Transport: Send + Sync {
    fn call<'a>(
        &'a self,
        method: &'static str,
        params: Box<RawValue>,
    ) -> Pin<Box<dyn Future<Output = Answered> + Send + 'a>>;

    fn give_stop_notice(&self) -> Result<StopNotice>;

    fn remote_host(&self) -> Option<&RemoteHost>;
}

pub(crate) struct Answered {
    /// As JSON.
    pub(crate) result: Result<String>,
    /// An earlier attempt may have had its effect already.
    pub(crate) repeated: bool,
}

impl Api {
    pub(crate) fn local(backend: Arc<Backend>) -> Self {
        Self(Route::Local(backend))
    }

    pub(crate) fn remote(transport: Arc<dyn Transport>) -> Self {
        Self(Route::Remote(transport))
    }

    /// Creates and finds sessions.
    pub fn sessions(&self) -> Sessions {
        Sessions(self.clone())
    }

    /// Finds tasks.
    pub fn tasks(&self) -> Tasks {
        Tasks(self.clone())
    }

    /// Lists and answers what agents ask.
    pub fn requests(&self) -> Requests {
        Requests(self.clone())
    }

    /// Lists the host's agents.
    pub fn agents(&self) -> Agents {
        Agents(self.clone())
    }

    /// Lists, adds and removes the accounts that sessions can run on.
    #[cfg(feature = "accounts")]
    pub fn accounts(&self) -> Accounts {
        Accounts(self.clone())
    }

    /// Lists and changes the repositories that the user trusts.
    pub fn trust(&self) -> Trust {
        Trust(self.clone())
    }

    /// Signs agents in.
    pub fn auth(&self) -> Auth {
        Auth(self.clone())
    }

    /// The ids that `prefix` may stand for: itself and, from 6 characters on, the generated ids that
    /// begin with it. An empty one lists all ids.
    pub async fn ids(&self, prefix: &str) -> Result<Ids> {
        self.call(FindIds { prefix: prefix.to_owned(), group: None }).await
    }

    /// [`Api::ids`], among the sessions of one group.
    pub async fn ids_in_group(&self, prefix: &str, group: &str) -> Result<Ids> {
        self.call(FindIds { prefix: prefix.to_owned(), group: Some(group.to_owned()) }).await
    }

    /// Up to `limit` paths below a directory of the host's machine, relative to it, the nearest first. A folder's ends
    /// in a slash.
    pub async fn files(&self, directory: impl Into<PathBuf>, limit: u32) -> Result<Vec<String>> {
        self.call(ListFiles { directory: directory.into(), limit: Some(limit) }).await
    }

    /// The machine that the host runs on, unless it is this one.
    pub fn remote_host(&self) -> Option<&RemoteHost> {
        match &self.0 {
            Route::Local(_) => None,
            Route::Remote(transport) => transport.remote_host(),
        }
    }

    /// The events of every session from now on, in the order of their commits. To go on after a
    /// restart, give the last one's [`cursor`](Event::cursor) to [`Api::events`].
    pub async fn subscribe(&self) -> Result<Subscription<Event>> {
        self.events_where(EventFilter::default(), None, true).await
    }

    /// The events of every session after that [`cursor`](Event::cursor), or with 0 from the first, in the order of
    /// their commits. With `follow` also those to come.
    pub async fn events(&self, after: u64, follow: bool) -> Result<Subscription<Event>> {
        self.events_where(EventFilter::default(), Some(after), follow).await
    }

    /// [`Api::events`] for those that pass the filter. With no cursor they begin now.
    pub async fn events_where(
        &self,
        filter: EventFilter,
        after: Option<u64>,
        follow: bool,
    ) -> Result<Subscription<Event>> {
        let now = self.call(AllEvents { after: None, no_wait: false, filter: EventFilter::default() }).await?;
        let newest = after.map_or(Some(now.newest), |after| (after == 0).then(BTreeMap::new));
        Ok(self.events_after(filter, after.unwrap_or(now.cursor), newest, (!follow).then_some(now.cursor)))
    }

    /// `newest` has each session's last `seq` at that cursor, if that is known, to tell where events are missing.
    fn events_after(
        &self,
        filter: EventFilter,
        after: u64,
        newest: Option<BTreeMap<SessionId, u64>>,
        end: Option<u64>,
    ) -> Subscription<Event> {
        let (unseen_are_new, shows_gaps) = (newest.is_some(), filter.kinds.is_empty());
        let start = (filter, after, newest.unwrap_or_default());
        Subscription::paged(self, start, move |api, (filter, after, mut newest)| async move {
            let page =
                api.call(AllEvents { after: Some(after), no_wait: end.is_some(), filter: filter.clone() }).await?;
            let with_gap = |event: Event| {
                let seen = newest.insert(event.session_id.clone(), event.seq);
                if event.body == Body::SessionForgotten {
                    newest.remove(&event.session_id);
                }
                // Under an id that was used before, a session does not begin at 1.
                let is_first = matches!(event.body, Body::SessionCreated | Body::SessionForgotten);
                let seen = seen.or((unseen_are_new && !is_first).then_some(0));
                seen.filter(|_| shows_gaps).and_then(|seen| event.gap_since(seen)).into_iter().chain([event])
            };
            let events = page.events.parse()?.into_iter().flat_map(with_gap).collect();
            Ok((events, end.is_none_or(|end| page.cursor < end).then_some((filter, page.cursor, newest))))
        })
    }

    pub(crate) async fn call<M: Method>(&self, mut method: M) -> Result<M::Output> {
        match &self.0 {
            Route::Local(backend) => method.run(backend).await,
            Route::Remote(transport) => {
                if let Some(key) = method.key() {
                    key.get_or_insert_with(|| uuid::Uuid::new_v4().to_string());
                }
                // On another machine, the proxy adds its own.
                if transport.remote_host().is_none() {
                    add_environment(&mut method, Environment::inherited);
                }
                let params = encode(&method)?;
                // The stop is still worth trying without it, as on a full disk.
                let _notice = M::STOPS.then(|| transport.give_stop_notice());
                match transport.call(M::NAME, params).await {
                    Answered { result: Ok(output), .. } => decode(&output),
                    Answered { result: Err(error), repeated: true } if Some(error.code) == M::DONE_IF_REPEATED => {
                        decode("null")
                    }
                    Answered { result: Err(error), .. } => Err(error),
                }
            }
        }
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if matches!(self.0, Route::Local(_)) { "Api(embedded)" } else { "Api(connected)" })
    }
}
