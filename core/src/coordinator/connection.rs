//! One client connection, with any number of calls in flight.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use serde_json::value::RawValue;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{UnixStream, unix::OwnedReadHalf},
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use super::{
    CoordinatorInfo, PROTOCOL,
    wire::{self, HELLO, Hello, MAX_REQUEST_BYTES, Response},
};
use crate::{
    error::Result,
    methods::{decode, encode},
    types::lock,
};

/// Whoever waits for a response, by its id. `None` once the connection has ended.
type Waiting = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Result<String>>>>>>;

pub(super) struct Connection {
    pub(super) info: CoordinatorInfo,
    outgoing: mpsc::UnboundedSender<String>,
    waiting: Waiting,
    last_id: AtomicU64,
    /// They end with the connection.
    pub(super) tasks: JoinSet<()>,
}

impl Connection {
    /// `None` if the host went away instead of answering.
    pub(super) async fn greet(stream: UnixStream, token: String, give_way: bool) -> Result<Option<Self>> {
        let (reader, mut writer) = stream.into_split();
        let mut reader = BufReader::with_capacity(64 << 10, reader);
        let hello = wire::request(0, HELLO, &encode(&Hello { token, protocol: PROTOCOL, give_way })?);
        let _ = writer.write_all(hello.as_bytes()).await;
        let Some(response) = read_response(&mut reader).await else { return Ok(None) };
        let info = decode(&response.result?)?;

        let (outgoing, mut lines) = mpsc::unbounded_channel::<String>();
        let waiting = Waiting::new(Mutex::new(Some(HashMap::new())));
        let waiters = waiting.clone();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            let write = async {
                while let Some(line) = lines.recv().await {
                    // After a failed write, the responses that are on their way are still read.
                    let _ = writer.write_all(line.as_bytes()).await;
                }
            };
            let read = async {
                while let Some(response) = read_response(&mut reader).await {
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
        Ok(Some(Self { info, outgoing, waiting, last_id: AtomicU64::new(0), tasks }))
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

/// A line that a kill cut short does not parse, and counts as the end.
async fn read_response(reader: &mut BufReader<OwnedReadHalf>) -> Option<Response> {
    let mut line = String::new();
    reader.read_line(&mut line).await.ok()?;
    Response::parse(line)
}
