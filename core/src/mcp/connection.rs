//! One bridge's connection. It stands between the agent and the server, so that no tool runs
//! before its call is admitted.

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use futures_util::{
    FutureExt, StreamExt,
    future::{AbortHandle, BoxFuture, OptionFuture, abortable},
    stream::FuturesUnordered,
};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, GetExtensions, JsonRpcRequest};
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    net::unix::{OwnedReadHalf, OwnedWriteHalf},
    sync::{broadcast, broadcast::error::RecvError, mpsc},
    task::JoinSet,
};
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    sync::CancellationToken,
};

use super::{
    Call, HostServer, Pipe,
    admission::{Admission, Gate},
    registry::Relist,
    tool::{UNKNOWN_OUTCOME, failure},
};
use crate::{
    api::Api,
    error::{ErrorCode, Result},
    methods::Backend,
    session::{SessionRecord, commands, mend_surrogates},
};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Admitted {
    pub(super) session: SessionRecord,
    pub(super) server: HostServer,
    /// The connection ends with these. A client's tools change only with a relaunch, and have none.
    pub(super) changes: Option<broadcast::Receiver<Relist>>,
    pub(super) bridge: String,
    pub(super) resumed: bool,
}

pub(super) struct Connection {
    gate: Arc<Gate>,
    bridge: String,
    to_agent: OwnedWriteHalf,
    to_server: mpsc::UnboundedSender<ClientJsonRpcMessage>,
    admissions: FuturesUnordered<Admitting>,
    /// The calls that are being admitted, by their request's id.
    waiting: HashMap<Value, Waiting>,
    /// The running calls, by their request's id. A client's counts as open for as long as it is here.
    calls: HashMap<Value, Call>,
    /// They are dropped when the agent next gets the tools.
    relists: Vec<Relist>,
}

/// It gives nothing if it was aborted.
type Admitting = BoxFuture<'static, Option<(Incoming, Result<Admission>)>>;

struct Incoming {
    id: Value,
    call_id: String,
    request: JsonRpcRequest<ClientRequest>,
}

struct Waiting {
    call_id: String,
    progress_token: Value,
    abort: AbortHandle,
}

impl Connection {
    pub(super) async fn serve(
        backend: Arc<Backend>,
        admitted: Admitted,
        mut lines: FramedRead<OwnedReadHalf, AnyDelimiterCodec>,
        to_agent: OwnedWriteHalf,
    ) {
        let Admitted { session, server, mut changes, bridge, mut resumed } = admitted;
        let SessionRecord {
            session_id: session, agent, account, capabilities, approve: policy, group, metadata, ..
        } = session;
        let ((to_server, from_agent), (outgoing, mut from_server)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let ended = CancellationToken::new();
        let _ends_with_this = ended.clone().drop_guard();
        let name = server.name().to_owned();
        let caller = Call {
            session_id: session.clone(),
            task_id: None,
            metadata: metadata.into(),
            agent,
            account,
            server: name,
            call_id: String::new(),
            cancel: ended.clone(),
            api: Api::local(backend.clone()),
            open_call: None,
        };
        let mut serving = JoinSet::new();
        serving.spawn(server.open(caller.clone(), Pipe { from_agent, to_agent: outgoing, ended }));

        let channel = backend.engine.channel(&session);
        let mut stops = channel.stops.subscribe();
        let (admissions, waiting, calls, relists) = Default::default();
        let gate = Arc::new(Gate { backend, caller, policy, group, server });
        let mut connection = Self { gate, bridge, to_agent, to_server, admissions, waiting, calls, relists };
        let started = tokio::time::Instant::now();
        let mut progress = tokio::time::interval(PROGRESS_INTERVAL);
        progress.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        loop {
            let step = tokio::select! {
                // First, so that a stop never falls on a call that came after it.
                biased;
                _ = stops.changed() => connection.stop_calls().await,
                message = from_server.recv() => match message.and_then(|message| serde_json::to_value(message).ok()) {
                    // This host's tools may be others than the last one's.
                    Some(message) if std::mem::take(&mut resumed) => connection.pass_on(message).await.and(connection.announce_tools().await),
                    Some(message) => connection.pass_on(message).await,
                    None => break,
                },
                Some(change) = OptionFuture::from(changes.as_mut().map(broadcast::Receiver::recv)) => match change {
                    Err(RecvError::Closed) => break,
                    change => {
                        connection.relists.extend(change.ok().filter(|_| capabilities.context.live_tools));
                        connection.announce_tools().await
                    }
                },
                Some(admitted) = connection.admissions.next() => match admitted {
                    Some((call, admission)) => connection.end_admission(call, admission).await,
                    None => Ok(()),
                },
                now = progress.tick(), if !connection.waiting.is_empty() => {
                    connection.report_progress((now - started).as_secs()).await
                }
                line = lines.next() => match line {
                    Some(Ok(line)) => connection.take(&line).await,
                    _ => break,
                },
            };
            if step.is_err() {
                break;
            }
        }
        connection.open_calls().iter().for_each(|id| connection.give_up(id));
    }

    /// An error ends the connection, and the bridge keeps the message for the next.
    async fn take(&mut self, line: &[u8]) -> io::Result<()> {
        let (number, json) = supermux_bridge::split_line(line).ok_or(io::ErrorKind::InvalidData)?;
        let frame: Value = serde_json::from_str(&mend_surrogates(String::from_utf8_lossy(json))).unwrap_or_default();
        let (id, method) = (frame["id"].clone(), frame["method"].as_str().unwrap_or_default().to_owned());
        let params = frame["params"].clone();
        let message = match serde_json::from_value::<ClientJsonRpcMessage>(frame) {
            // The protocol that this probes for has no handshake that a bridge could replay.
            _ if method == "server/discover" => return self.refuse(id, -32601, "Method not found").await,
            Err(_) if number > 0 => return self.refuse(id, -32600, "Invalid request").await,
            Err(_) => return Ok(()),
            Ok(ClientJsonRpcMessage::Request(request)) if method == "tools/call" => {
                let call = Incoming { id, call_id: format!("{}-{number}", self.bridge), request };
                let (tool, token) = (params["name"].as_str().unwrap_or_default(), &params["_meta"]["progressToken"]);
                self.begin_admission(call, tool.to_owned(), params["arguments"].clone(), token.clone());
                return Ok(());
            }
            Ok(message) => message,
        };
        if method == "notifications/cancelled" {
            self.give_up(&params["requestId"]);
        }
        let _ = self.to_server.send(message);
        Ok(())
    }

    fn begin_admission(&mut self, call: Incoming, tool: String, arguments: Value, progress_token: Value) {
        let (gate, id, call_id) = (self.gate.clone(), call.id.clone(), call.call_id.clone());
        let (admission, abort) = abortable(async move {
            let admission = gate.admit(&call.call_id, tool, arguments).await;
            (call, admission)
        });
        self.admissions.push(admission.map(Result::ok).boxed());
        self.waiting.insert(id, Waiting { call_id, progress_token, abort });
    }

    async fn end_admission(&mut self, call: Incoming, admission: Result<Admission>) -> io::Result<()> {
        let Incoming { id, call_id, mut request } = call;
        self.waiting.remove(&id);
        match admission {
            Ok(Admission::Run(call, guard)) => {
                let extensions = request.request.extensions_mut();
                extensions.insert(Call::clone(&call));
                guard.into_iter().for_each(|guard| drop(extensions.insert(guard)));
                self.calls.insert(id, *call);
                let _ = self.to_server.send(ClientJsonRpcMessage::Request(request));
                Ok(())
            }
            Ok(Admission::Repeated) => {
                self.finish(call_id, false, None);
                self.fail_call(id, UNKNOWN_OUTCOME).await
            }
            Err(error) if error.code == ErrorCode::CoreClosed => Err(io::Error::other(error)),
            Err(error) => {
                // An earlier host may have committed it, under a tool that this one lacks.
                self.finish(call_id, false, None);
                self.fail_call(id, &format!("The call was not run: {error}")).await
            }
        }
    }

    /// Ends a call that waits or runs.
    fn give_up(&mut self, id: &Value) {
        let waiting = self.waiting.remove(id).inspect(|waiting| waiting.abort.abort()).map(|waiting| waiting.call_id);
        let running = self.calls.remove(id).map(|call| call.call_id);
        waiting.into_iter().chain(running).for_each(|call| self.finish(call, false, None));
    }

    fn open_calls(&self) -> Vec<Value> {
        self.waiting.keys().chain(self.calls.keys()).cloned().collect()
    }

    /// Some agents give a call up after a minute without news, and a person may take longer.
    async fn report_progress(&mut self, progress: u64) -> io::Result<()> {
        let tokens: Vec<_> = self.waiting.values().map(|waiting| waiting.progress_token.clone()).collect();
        for token in tokens.into_iter().filter(|token| !token.is_null()) {
            let params = json!({"progressToken": token, "progress": progress, "message": "Waiting for the host"});
            self.write(&json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})).await?;
        }
        Ok(())
    }

    async fn pass_on(&mut self, message: Value) -> io::Result<()> {
        let line = self.write(&message).await?;
        if message["result"]["tools"].is_array() {
            self.relists.clear();
        }
        if let Some(call) = message.get("method").is_none().then(|| self.calls.remove(&message["id"])).flatten() {
            let ok = message["result"].is_object() && message["result"]["isError"] != true;
            self.finish(call.call_id, ok, Some(line).filter(|_| self.gate.server.replays));
        }
        Ok(())
    }

    /// The session's turn is being stopped. Not every agent cancels its calls then.
    async fn stop_calls(&mut self) -> io::Result<()> {
        for id in self.open_calls() {
            let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
            let _ = self.to_server.send(serde_json::from_value(cancel)?);
            self.give_up(&id);
            self.fail_call(id, "The call was cancelled, because its turn was stopped.").await?;
        }
        Ok(())
    }

    fn finish(&self, call_id: String, ok: bool, reply: Option<String>) {
        self.gate.backend.engine.tell(&self.gate.caller.session_id, commands::EndHostCall { call_id, ok, reply });
    }

    async fn announce_tools(&mut self) -> io::Result<()> {
        self.write(&json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})).await.map(drop)
    }

    async fn fail_call(&mut self, id: Value, why: &str) -> io::Result<()> {
        let result = json!({"content": failure(why).content, "isError": true});
        self.write(&json!({"jsonrpc": "2.0", "id": id, "result": result})).await.map(drop)
    }

    async fn refuse(&mut self, id: Value, code: i32, message: &str) -> io::Result<()> {
        self.write(&json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})).await.map(drop)
    }

    async fn write(&mut self, message: &Value) -> io::Result<String> {
        let line = format!("{message}\n");
        self.to_agent.write_all(line.as_bytes()).await.map(|()| line)
    }
}
