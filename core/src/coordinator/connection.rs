//! One client connection, with any number of calls in flight.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use futures_util::stream;
use serde_json::value::RawValue;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use super::{
    CoordinatorInfo,
    link::Link,
    wire::{self, MAX_REQUEST_BYTES, Response},
};
use crate::{error::Result, types::lock};

/// Whoever waits for a response, by its id. `None` once the connection has ended.
type Waiting = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Result<String>>>>>>;

pub(super) struct Connection {
    pub(super) info: CoordinatorInfo,
    outgoing: mpsc::UnboundedSender<String>,
    waiting: Waiting,
    last_id: AtomicU64,
    /// They end with the connection.
    tasks: JoinSet<()>,
}

impl Connection {
    pub(super) fn new(Link { info, mut reader, mut writer, mut tasks }: Link) -> Self {
        let (outgoing, mut lines) = mpsc::unbounded_channel::<String>();
        let waiting = Waiting::new(Mutex::new(Some(HashMap::new())));
        let waiters = waiting.clone();
        tasks.spawn(async move {
            let write = async {
                let lines = stream::poll_fn(|context| lines.poll_recv(context).map(|line| line.map(Vec::from)));
                if writer.write_each(lines).await.is_err() {
                    // The responses that are on their way are still read.
                    std::future::pending().await
                }
            };
            let read = async {
                // A line that a kill cut short does not parse, and counts as the end.
                while let Some(response) = reader.next().await.and_then(Response::from_bytes) {
                    if let Some(waiter) = lock(&waiters).as_mut().and_then(|all| all.remove(&response.id?)) {
                        let _ = waiter.send(response.result);
                    }
                }
            };
            tokio::select! {
                () = write => {}
                () = read => {}
            }
            *lock(&waiters) = None;
        });
        Self { info, outgoing, waiting, last_id: AtomicU64::new(0), tasks }
    }

    /// Sends that notification once `due` has ended.
    pub(super) fn notify_when(&mut self, due: impl Future<Output = ()> + Send + 'static, method: &'static str) {
        let outgoing = self.outgoing.clone();
        self.tasks.spawn(async move {
            due.await;
            let _ = outgoing.send(wire::notification(method));
        });
    }

    /// `None` if the connection ended first, so that nobody knows whether the call took effect.
    pub(super) async fn call(&self, method: &str, params: &RawValue) -> Option<Result<String>> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let request = wire::request(id, method, params);
        if request.len() > MAX_REQUEST_BYTES {
            return Some(Err(wire::oversized()));
        }
        let (waiter, response) = oneshot::channel();
        lock(&self.waiting).as_mut()?.insert(id, waiter);
        let _cancel_if_dropped = OpenCall(self, id);
        self.outgoing.send(request).ok()?;
        response.await.ok()
    }

    pub(super) fn has_ended(&self) -> bool {
        lock(&self.waiting).is_none()
    }

    pub(super) async fn ended(&self) {
        self.outgoing.closed().await;
    }
}

struct OpenCall<'a>(&'a Connection, u64);

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        let Self(connection, id) = self;
        if lock(&connection.waiting).as_mut().and_then(|all| all.remove(id)).is_some() {
            let _ = connection.outgoing.send(wire::cancel(*id));
        }
    }
}
