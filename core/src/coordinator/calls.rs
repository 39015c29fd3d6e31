//! The calls of one connection. They run side by side, and end with it.

use std::{collections::HashMap, sync::Arc};

use futures_util::StreamExt;
use serde_json::value::RawValue;
use tokio::{
    io::AsyncWriteExt,
    net::unix::{OwnedReadHalf, OwnedWriteHalf},
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    task::{AbortHandle, JoinSet},
};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    sync::CancellationToken,
};

use super::wire::{self, CANCEL, Cancel, Request};
use crate::{
    error::{Error, ErrorCode, Result},
    methods::{self, Backend, CloseHost, Method, Peer},
    session::mend_surrogates,
    store::ReadTurns,
};

const MAX_OPEN_CALLS: usize = 4096;
/// Of the replies that are made and that the client has yet to read. A single one may be larger.
const MAX_UNREAD_BYTES: usize = 8 << 20;
/// Replies up to this size are not counted, since [`MAX_OPEN_CALLS`] bounds them.
const SMALL_REPLY: usize = 4096;

/// Held by each connection whose client may still want something.
pub(super) type Interest = mpsc::Sender<()>;

pub(super) struct Calls {
    backend: Arc<Backend>,
    running: JoinSet<Finished>,
    by_id: HashMap<String, AbortHandle>,
    /// One permit for each byte.
    room: Arc<Semaphore>,
    read_turns: ReadTurns,
    peer: Peer,
}

struct Finished {
    id: Option<Box<RawValue>>,
    result: Result<Box<RawValue>>,
    closed_host: bool,
    room: Option<OwnedSemaphorePermit>,
}

impl Calls {
    pub(super) fn new(backend: Arc<Backend>, is_remote: bool) -> Self {
        Self {
            backend,
            running: JoinSet::new(),
            by_id: HashMap::new(),
            room: Arc::new(Semaphore::new(MAX_UNREAD_BYTES)),
            read_turns: ReadTurns::new(),
            peer: Peer { gone: CancellationToken::new(), is_remote },
        }
    }

    pub(super) async fn serve(
        mut self,
        mut lines: FramedRead<OwnedReadHalf, LinesCodec>,
        mut writer: OwnedWriteHalf,
        mut interest: Option<Interest>,
    ) -> std::io::Result<()> {
        let _ends_with_this = self.peer.gone.clone().drop_guard();
        loop {
            tokio::select! {
                line = lines.next() => match line {
                    None => return Ok(()),
                    Some(Ok(line)) => {
                        if let Some(refusal) = self.take(&mend_surrogates(line.into())) {
                            writer.write_all(refusal.as_bytes()).await?;
                        }
                    }
                    Some(Err(_)) => return writer.write_all(wire::response(None, Err(&wire::oversized())).as_bytes()).await,
                },
                Some(finished) = self.running.join_next() => match finished {
                    // The client asks the next host.
                    _ if self.backend.was_dropped() => return Ok(()),
                    Ok(Finished { id: Some(id), result, closed_host, room }) => {
                        self.by_id.remove(id.get());
                        writer.write_all(wire::response(Some(&id), result.as_deref()).as_bytes()).await?;
                        drop(room);
                        interest.take_if(|_| closed_host);
                    }
                    // Its caller would wait for ever.
                    Err(error) if error.is_panic() => return Ok(()),
                    _ => {}
                },
            }
        }
    }

    /// Starts a call, or returns the line that refuses it.
    fn take(&mut self, line: &str) -> Option<String> {
        if line.trim().is_empty() {
            return None;
        }
        let request = match Request::parse(line) {
            Ok(request) => request,
            Err(error) => return Some(wire::response(None, Err(&error))),
        };
        if request.method == CANCEL {
            let cancel: Cancel<'_> = serde_json::from_str(request.params().get()).ok()?;
            self.by_id.remove(cancel.id.get())?.abort();
            return None;
        }
        if self.running.len() >= MAX_OPEN_CALLS {
            let error =
                Error::new(ErrorCode::QueueFull, format!("a connection has at most {MAX_OPEN_CALLS} open calls"));
            return Some(wire::response(request.id, Err(&error)));
        }
        let (id, closes) = (request.id.map(ToOwned::to_owned), request.method == CloseHost::NAME);
        let call = methods::call_by_name(self.backend.clone(), &request.method, request.params());
        let again = methods::only_reads(&request.method).then(|| {
            let (backend, name, params) =
                (self.backend.clone(), request.method.to_string(), request.params().to_owned());
            move || methods::call_by_name(backend, &name, &params)
        });
        let (room, call) = (self.room.clone(), methods::PEER.scope(self.peer.clone(), call));
        let running = self.running.spawn(self.read_turns.scope(async move {
            let (result, room) = within(room, call.await, again).await;
            Finished { id, closed_host: closes && result.is_ok(), result, room }
        }));
        self.by_id.extend(request.id.map(|id| (id.get().to_owned(), running)));
        None
    }
}

/// Takes room for a reply. If there is none, a reply that can be made `again` is dropped until there is.
async fn within<F: Future<Output = Result<Box<RawValue>>>>(
    room: Arc<Semaphore>,
    result: Result<Box<RawValue>>,
    again: Option<impl FnOnce() -> F>,
) -> (Result<Box<RawValue>>, Option<OwnedSemaphorePermit>) {
    let bytes = result.as_ref().map_or(0, |reply| reply.get().len().min(MAX_UNREAD_BYTES));
    let Some(again) = again.filter(|_| bytes > SMALL_REPLY) else { return (result, None) };
    if let Ok(taken) = room.clone().try_acquire_many_owned(bytes as u32) {
        return (result, Some(taken));
    }
    drop(result);
    let taken = room.acquire_many_owned(bytes as u32).await.ok();
    (again().await, taken)
}
