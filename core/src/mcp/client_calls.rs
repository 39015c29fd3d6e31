//! The calls that wait for a client, or run in one.
//!
//! A call is given to one client, once. Only the commit that began it is stored, so after a crash the next host
//! knows just that someone may have it. The client that does says so, and its reply still reaches the model.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    id::SessionId,
    model::{Callers, ClientCall, ToolResult},
};

/// How long a client has to come back for a call, once its connection or the host has died.
const RECONNECT_PATIENCE: Duration = Duration::from_secs(5);
/// How long a client that names a call waits for the bridge to bring it to a new host.
const BRIDGE_PATIENCE: Duration = Duration::from_secs(10);
const REMEMBERED_ENDS: usize = 256;

/// A client's connection. It is cancelled when that ends.
type Peer = CancellationToken;

#[derive(Clone, Default)]
pub(crate) struct ClientCalls(watch::Sender<Board>);

#[derive(Default)]
struct Board {
    calls: HashMap<String, Entry>,
    /// The clients that ask for a call now.
    takers: HashMap<u64, Callers>,
    last_number: u64,
    /// The newest calls that have left the board, so that a late word about one is not kept waiting.
    ended: VecDeque<String>,
}

struct Entry {
    /// Calls are given out in this order.
    number: u64,
    source: Source,
    holder: Holder,
    is_cancelled: bool,
    result: Option<ToolResult>,
}

#[derive(Clone, PartialEq)]
enum Holder {
    /// The tool's server has yet to take the call up.
    Host,
    Offered(Offer),
    Client(Peer),
    /// A client may have it, and is not connected.
    Unknown,
}

#[derive(Clone)]
struct Offer(Arc<ClientCall>);

impl PartialEq for Offer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Where a call comes from.
#[derive(Clone)]
pub(super) struct Source {
    /// Its session, and that one's ancestors.
    pub(super) sessions: Vec<SessionId>,
    pub(super) group: Option<String>,
}

impl Source {
    fn is_among(&self, callers: &Callers) -> bool {
        match callers {
            Callers::Session { session_id } => self.sessions.contains(session_id),
            Callers::Group { group } => self.group.as_ref() == Some(group),
        }
    }
}

/// How a call ended, for the host.
pub(super) enum Outcome {
    Replied(ToolResult),
    /// Its client has gone, perhaps after running it.
    Unknown,
    /// It was cancelled before any client had it.
    NotRun,
}

impl ClientCalls {
    /// Waits until a client asks for such calls.
    pub(super) async fn wait_for_taker(&self, source: &Source) {
        self.until(|board| board.takers.values().any(|callers| source.is_among(callers))).await;
    }

    /// `was_begun`: an earlier host may have given it to a client.
    pub(super) fn open(&self, call_id: &str, source: Source, was_begun: bool) -> OpenCall {
        let holder = if was_begun { Holder::Unknown } else { Holder::Host };
        self.0.send_modify(|board| {
            let entry = Entry { number: board.next_number(), source, holder, is_cancelled: false, result: None };
            board.calls.insert(call_id.to_owned(), entry);
        });
        OpenCall { calls: self.clone(), call_id: call_id.to_owned() }
    }

    /// Waits for a call and makes it that client's. Nothing is taken if the future is dropped.
    pub(crate) async fn take(&self, callers: Callers, peer: Peer) -> ClientCall {
        let (_asking, mut changes) = (Taker::new(self, callers.clone()), self.0.subscribe());
        loop {
            let mut taken = None;
            self.0.send_if_modified(|board| {
                let offered = board.calls.values_mut().filter(|entry| matches!(entry.holder, Holder::Offered(_)));
                let oldest = offered.filter(|entry| entry.source.is_among(&callers)).min_by_key(|entry| entry.number);
                taken = oldest.map(|entry| std::mem::replace(&mut entry.holder, Holder::Client(peer.clone())));
                taken.is_some()
            });
            if let Some(Holder::Offered(Offer(call))) = taken {
                return ClientCall::clone(&call);
            }
            let _ = changes.changed().await;
        }
    }

    /// Says that this client runs the call, and waits until nobody wants its result any more.
    pub(crate) async fn watch(&self, call_id: &str, peer: Peer) {
        self.wait_for_bridge(call_id).await;
        self.update(call_id, |entry| {
            if matches!(entry.holder, Holder::Client(_) | Holder::Unknown) {
                entry.holder = Holder::Client(peer);
            }
        });
        self.until(|board| board.calls.get(call_id).is_none_or(|entry| entry.is_cancelled)).await;
    }

    /// Returns once the result has left the host, so a client that gets no answer knows to give it again.
    pub(crate) async fn reply(&self, call_id: &str, result: ToolResult) {
        self.wait_for_bridge(call_id).await;
        self.update(call_id, |entry| _ = entry.result.get_or_insert(result));
        self.until(|board| !board.calls.contains_key(call_id)).await;
    }

    async fn wait_for_bridge(&self, call_id: &str) {
        let is_known = |board: &Board| board.calls.contains_key(call_id) || board.ended.iter().any(|id| id == call_id);
        let _ = tokio::time::timeout(BRIDGE_PATIENCE, self.until(is_known)).await;
    }

    async fn until(&self, holds: impl FnMut(&Board) -> bool) {
        drop(self.0.subscribe().wait_for(holds).await);
    }

    fn update(&self, call_id: &str, change: impl FnOnce(&mut Entry)) {
        self.0.send_if_modified(|board| board.calls.get_mut(call_id).map(change).is_some());
    }
}

impl Board {
    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

struct Taker<'a>(&'a ClientCalls, u64);

impl<'a> Taker<'a> {
    fn new(calls: &'a ClientCalls, callers: Callers) -> Self {
        let mut number = 0;
        calls.0.send_if_modified(|board| {
            number = board.next_number();
            board.takers.insert(number, callers);
            true
        });
        Self(calls, number)
    }
}

impl Drop for Taker<'_> {
    fn drop(&mut self) {
        // Nobody waits for a taker to leave.
        self.0.0.send_if_modified(|board| board.takers.remove(&self.1).is_some_and(|_| false));
    }
}

/// A call on the board, until this is dropped.
pub(super) struct OpenCall {
    calls: ClientCalls,
    call_id: String,
}

impl OpenCall {
    /// Has a client run the call. After `cancelled` it still waits for that client, since a stop waits for the tool.
    pub(super) async fn run(&self, call: ClientCall, repeatable: bool, cancelled: impl Future<Output = ()>) -> Outcome {
        let offer = Holder::Offered(Offer(Arc::new(call)));
        let (mut cancelled, mut is_cancelled) = (std::pin::pin!(cancelled), false);
        self.hand_over(&Holder::Host, offer.clone());
        loop {
            let Some((holder, result)) = self.read(|entry| (entry.holder.clone(), entry.result.clone())) else {
                return Outcome::Unknown;
            };
            if let Some(result) = result {
                return Outcome::Replied(result);
            }
            let holder_is_gone = async {
                match &holder {
                    Holder::Client(peer) => peer.cancelled().await,
                    Holder::Unknown => tokio::time::sleep(RECONNECT_PATIENCE).await,
                    Holder::Host | Holder::Offered(_) => std::future::pending().await,
                }
            };
            let is_same = |entry: &Entry| entry.holder == holder && entry.result.is_none();
            tokio::select! {
                biased;
                () = self.calls.until(|board| !board.calls.get(&self.call_id).is_some_and(is_same)) => {}
                () = &mut cancelled, if !is_cancelled => {
                    is_cancelled = true;
                    self.calls.update(&self.call_id, |entry| entry.is_cancelled = true);
                    if self.hand_over(&offer, Holder::Host) {
                        return Outcome::NotRun;
                    }
                }
                () = holder_is_gone => match holder {
                    Holder::Unknown if is_cancelled || !repeatable => return Outcome::Unknown,
                    Holder::Unknown => _ = self.hand_over(&holder, offer.clone()),
                    _ => _ = self.hand_over(&holder, Holder::Unknown),
                },
            }
        }
    }

    fn read<T>(&self, read: impl FnOnce(&Entry) -> T) -> Option<T> {
        self.calls.0.borrow().calls.get(&self.call_id).map(read)
    }

    /// Does nothing unless `from` still holds the call.
    fn hand_over(&self, from: &Holder, to: Holder) -> bool {
        self.calls.0.send_if_modified(|board| {
            let entry = board.calls.get_mut(&self.call_id).filter(|entry| entry.holder == *from);
            entry.map(|entry| entry.holder = to).is_some()
        })
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.calls.0.send_modify(|board| {
            board.calls.remove(&self.call_id);
            board.ended.truncate(REMEMBERED_ENDS - 1);
            board.ended.push_front(std::mem::take(&mut self.call_id));
        });
    }
}
