//! One bridge's connection. It stands between the agent and the server, to record each tool call
//! before it runs.

use std::{collections::HashMap, io, sync::Arc};

use futures_util::StreamExt;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions};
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

use super::{Call, HostServer, Pipe, pipe::CallId, registry::Relist, tool::failure};
use crate::{
    error::ErrorCode,
    id::SessionId,
    model::SessionSnapshot,
    session::{Command, Engine, HostCall, Key, Letter, Outcome, mend_surrogates},
};

const UNKNOWN_OUTCOME: &str =
    "The host restarted while this call ran, so its outcome is unknown. It was not run again.";

pub(super) struct Admitted {
    pub(super) session: SessionSnapshot,
    pub(super) server: HostServer,
    pub(super) changes: broadcast::Receiver<Relist>,
    pub(super) bridge: String,
    pub(super) resumed: bool,
}

pub(super) struct Connection {
    engine: Arc<Engine>,
    session: SessionId,
    server: HostServer,
    bridge: String,
    to_agent: OwnedWriteHalf,
    to_server: mpsc::UnboundedSender<ClientJsonRpcMessage>,
    /// The id of each running call, by its request's id.
    calls: HashMap<Value, String>,
    /// They are dropped when the agent next gets the tools.
    relists: Vec<Relist>,
}

impl Connection {
    pub(super) async fn serve(
        engine: Arc<Engine>,
        admitted: Admitted,
        mut lines: FramedRead<OwnedReadHalf, AnyDelimiterCodec>,
        to_agent: OwnedWriteHalf,
    ) {
        let Admitted { session, server, mut changes, bridge, mut resumed } = admitted;
        let SessionSnapshot { session_id: session, agent, account, capabilities, .. } = session;
        let ((to_server, from_agent), (outgoing, mut from_server)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let ended = CancellationToken::new();
        let _ends_with_this = ended.clone().drop_guard();
        let name = server.name().to_owned();
        let caller = Call {
            session_id: session.clone(),
            agent,
            account,
            server: name,
            call_id: String::new(),
            cancel: ended.clone(),
        };
        let mut serving = JoinSet::new();
        serving.spawn(server.open(caller, Pipe { from_agent, to_agent: outgoing, ended }));

        let slot = engine.slot(&session);
        let mut stops = slot.stops.subscribe();
        let (calls, relists) = Default::default();
        let mut connection = Self { engine, session, server, bridge, to_agent, to_server, calls, relists };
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
                change = changes.recv() => match change {
                    Err(RecvError::Closed) => break,
                    change => {
                        connection.relists.extend(change.ok().filter(|_| capabilities.context.live_tools));
                        connection.announce_tools().await
                    }
                },
                line = lines.next() => match line {
                    Some(Ok(line)) => connection.take(&line).await,
                    _ => break,
                },
            };
            if step.is_err() {
                break;
            }
        }
        std::mem::take(&mut connection.calls).into_values().for_each(|call| connection.finish(call, false, None));
    }

    /// An error ends the connection, and the bridge keeps the message for the next.
    async fn take(&mut self, line: &[u8]) -> io::Result<()> {
        let (number, json) = supermux_bridge::split_line(line).ok_or(io::ErrorKind::InvalidData)?;
        let frame: Value = serde_json::from_str(&mend_surrogates(String::from_utf8_lossy(json))).unwrap_or_default();
        let (id, method) = (frame["id"].clone(), frame["method"].as_str().unwrap_or_default().to_owned());
        let (tool, cancelled) =
            (frame["params"]["name"].as_str().map(str::to_owned), frame["params"]["requestId"].clone());
        let mut message = match serde_json::from_value::<ClientJsonRpcMessage>(frame) {
            // The protocol that this probes for has no handshake that a bridge could replay.
            _ if method == "server/discover" => return self.refuse(id, -32601, "Method not found").await,
            Err(_) if number > 0 => return self.refuse(id, -32600, "Invalid request").await,
            Err(_) => return Ok(()),
            Ok(message) => message,
        };
        match &mut message {
            ClientJsonRpcMessage::Request(request) if method == "tools/call" => {
                let call_id = format!("{}-{number}", self.bridge);
                if let Some(refusal) = self.record(&call_id, tool.unwrap_or_default()).await? {
                    return self.fail_call(id, &refusal).await;
                }
                request.request.extensions_mut().insert(CallId(call_id.clone()));
                self.calls.insert(id, call_id);
            }
            _ if method == "notifications/cancelled" => {
                self.calls.remove(&cancelled).into_iter().for_each(|call| self.finish(call, false, None));
            }
            _ => {}
        }
        let _ = self.to_server.send(message);
        Ok(())
    }

    /// Commits the call, or says why it must not run.
    async fn record(&self, call_id: &str, mut tool: String) -> io::Result<Option<String>> {
        tool.truncate(tool.floor_char_boundary(128));
        let call = HostCall {
            call_id: call_id.to_owned(),
            server: self.server.name().to_owned(),
            tool,
            began_at: 0,
            is_watched: true,
        };
        let attempt = uuid::Uuid::new_v4().to_string();
        let key = Key { name: format!("call {call_id}"), digest: String::new() };
        let letter = Letter::from(Command::HostCallBegan { call, attempt: attempt.clone() }).with_key(Some(key));
        match self.engine.submit(&self.session, letter).await {
            Ok(Outcome::Pending(first)) if first == attempt || self.server.replays => Ok(None),
            Ok(_) => {
                self.finish(call_id.to_owned(), false, None);
                Ok(Some(UNKNOWN_OUTCOME.to_owned()))
            }
            Err(error) if error.code == ErrorCode::CoreClosed => Err(io::Error::other(error)),
            Err(error) => Ok(Some(format!("The call was not run: {error}"))),
        }
    }

    async fn pass_on(&mut self, message: Value) -> io::Result<()> {
        let line = self.write(&message).await?;
        if message["result"]["tools"].is_array() {
            self.relists.clear();
        }
        if let Some(call) = message.get("method").is_none().then(|| self.calls.remove(&message["id"])).flatten() {
            let ok = message["result"].is_object() && message["result"]["isError"] != true;
            self.finish(call, ok, Some(line).filter(|_| self.server.replays));
        }
        Ok(())
    }

    /// The session's turn is being stopped. Not every agent cancels its calls then.
    async fn stop_calls(&mut self) -> io::Result<()> {
        for (id, call) in std::mem::take(&mut self.calls) {
            let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
            let _ = self.to_server.send(serde_json::from_value(cancel)?);
            self.finish(call, false, None);
            self.fail_call(id, "The call was cancelled, because its turn was stopped.").await?;
        }
        Ok(())
    }

    fn finish(&self, call_id: String, ok: bool, reply: Option<String>) {
        self.engine.tell(&self.session, Command::HostCallEnded { call_id, ok, reply });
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
