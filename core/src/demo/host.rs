//! The agent's side of ACP, on stdin and stdout.

use std::{
    io::{self, BufRead, Write},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant, UNIX_EPOCH},
};

use serde_json::{Value, json};

use super::servers::Server;

/// Why a turn ends early.
#[derive(PartialEq)]
pub(super) enum Stop {
    Cancelled,
    Failed(String),
    HostLeft,
}

/// A frame with the index of the MCP server that sent it, or `None` for the host. No frame is the sender's end.
pub(super) type Incoming = (Option<usize>, Option<Value>);

pub(super) struct Host {
    incoming: Receiver<Incoming>,
    pub(super) sender: Sender<Incoming>,
    pub(super) servers: Vec<Server>,
    session: Value,
    requests: u64,
}

/// Answers each prompt with `play`, and exits when the host leaves.
pub(super) fn run(play: impl Fn(&mut Host, &str) -> Result<(), Stop>) -> ! {
    // Without it, `ps` calls this process "exe".
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(c"supermux");
    let (sender, incoming) = mpsc::channel();
    forward(io::BufReader::new(io::stdin()), None, sender.clone());
    let mut host = Host { incoming, sender, servers: Vec::new(), session: Value::Null, requests: 0 };
    loop {
        match host.incoming.recv() {
            Ok((Some(_), _)) => {}
            Ok((None, Some(frame))) if host.serve(&frame, &play).is_ok() => {}
            _ => std::process::exit(0),
        }
    }
}

pub(super) fn forward(lines: impl BufRead + Send + 'static, source: Option<usize>, sender: Sender<Incoming>) {
    thread::spawn(move || {
        let frames = lines.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
        frames.map(Some).chain([None]).try_for_each(|frame| sender.send((source, frame)))
    });
}

impl Host {
    fn serve(&mut self, frame: &Value, play: impl Fn(&mut Self, &str) -> Result<(), Stop>) -> Result<(), Stop> {
        let params = &frame["params"];
        if let Some(servers) = params["mcpServers"].as_array() {
            self.servers = servers.iter().cloned().map(Server::new).collect();
        }
        let result = match frame["method"].as_str() {
            Some("initialize") => json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}),
            Some("session/new") => {
                let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
                json!({"sessionId": format!("demo-{now:x}-{:x}", std::process::id())})
            }
            // The agent keeps no history, so it can load any conversation.
            Some("session/load") => json!({}),
            Some("session/prompt") => {
                self.session = params["sessionId"].clone();
                let texts =
                    params["prompt"].as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
                let prompt = texts.collect::<Vec<_>>().join("\n");
                // A session's instructions come before its first prompt.
                match play(self, prompt.split_once("</session-instructions>").map_or(&*prompt, |(_, own)| own).trim()) {
                    Ok(()) => json!({"stopReason": "end_turn"}),
                    Err(Stop::Cancelled) => json!({"stopReason": "cancelled"}),
                    Err(Stop::Failed(why)) => {
                        return write(json!({"id": frame["id"], "error": {"code": -32603, "message": why}}));
                    }
                    Err(Stop::HostLeft) => return Err(Stop::HostLeft),
                }
            }
            _ => return refuse(frame),
        };
        write(json!({"id": frame["id"], "result": result}))
    }

    fn update(&self, update: Value) -> Result<(), Stop> {
        write(json!({"method": "session/update", "params": {"sessionId": self.session, "update": update}}))
    }

    /// Says the text a word at a time.
    pub(super) fn say(&self, text: &str, pace: Duration) -> Result<(), Stop> {
        text.split_inclusive(' ').try_for_each(|word| self.send_chunk(word, pace))
    }

    pub(super) fn send_chunk(&self, text: &str, pause: Duration) -> Result<(), Stop> {
        self.update(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}))?;
        self.pause(pause)
    }

    /// A cancel ends it early.
    pub(super) fn pause(&self, time: Duration) -> Result<(), Stop> {
        let until = Instant::now() + time;
        while self.listen(until.saturating_duration_since(Instant::now()))?.is_some() {}
        Ok(())
    }

    /// Shows `work` as a tool call. It is given the call, and gives whether it succeeded and its output.
    pub(super) fn as_tool_call(
        &mut self,
        mut call: Value,
        work: impl FnOnce(&mut Self, Value) -> Result<(bool, String), Stop>,
    ) -> Result<(bool, String), Stop> {
        let call_id = format!("call-{}", self.next_id());
        (call["sessionUpdate"], call["toolCallId"]) = ("tool_call".into(), call_id.as_str().into());
        self.update(call.clone())?;
        let (ok, output) = work(self, call)?;
        let status = if ok { "completed" } else { "failed" };
        let mut end = json!({"sessionUpdate": "tool_call_update", "toolCallId": call_id, "status": status});
        if !output.is_empty() {
            end["content"] = json!([{"type": "content", "content": {"type": "text", "text": output}}]);
        }
        self.update(end).map(|()| (ok, output))
    }

    /// Asks whether a command may run, and runs none.
    pub(super) fn ask_permission(&mut self, title: &str) -> Result<bool, Stop> {
        let ask = |host: &mut Self, call| {
            let options = json!([
                {"optionId": "allow", "name": "Allow once", "kind": "allow_once"},
                {"optionId": "deny", "name": "Deny", "kind": "reject_once"},
            ]);
            let reply = host.request("session/request_permission", json!({"toolCall": call, "options": options}))?;
            Ok((reply["outcome"]["optionId"] == "allow", String::new()))
        };
        Ok(self.as_tool_call(json!({"title": title, "kind": "execute"}), ask)?.0)
    }

    /// `None` if the question was declined.
    pub(super) fn ask_question(&mut self, question: &str, options: &[&str]) -> Result<Option<String>, Stop> {
        let mut field = json!({"type": "string", "description": question});
        if !options.is_empty() {
            field["enum"] = options.into();
        }
        let schema = json!({"type": "object", "properties": {"answer": field}});
        let reply = self.request("elicitation/create", json!({"message": question, "requestedSchema": schema}))?;
        Ok(reply["content"]["answer"].as_str().map(str::to_owned))
    }

    fn request(&mut self, method: &str, mut params: Value) -> Result<Value, Stop> {
        let id = self.next_id();
        params["sessionId"] = self.session.clone();
        write(json!({"id": id, "method": method, "params": params}))?;
        Ok(self.reply(None, id)?["result"].take())
    }

    pub(super) fn next_id(&mut self) -> u64 {
        self.requests += 1;
        self.requests
    }

    /// Waits for the response with that id from that source.
    pub(super) fn reply(&self, source: Option<usize>, id: u64) -> Result<Value, Stop> {
        loop {
            match self.listen(Duration::MAX)?.filter(|(sender, _)| *sender == source) {
                Some((_, None)) => return Err(Stop::Failed("an MCP server has exited".into())),
                Some((_, Some(frame))) if frame["id"] == id && frame["method"].is_null() => return Ok(frame),
                _ => {}
            }
        }
    }

    /// The next frame during a turn, unless the time passes first.
    fn listen(&self, time: Duration) -> Result<Option<Incoming>, Stop> {
        match self.incoming.recv_timeout(time) {
            Ok((None, Some(frame))) if frame["method"] == "session/cancel" => Err(Stop::Cancelled),
            Ok((None, Some(frame))) => refuse(&frame).map(|()| Some((None, Some(frame)))),
            Ok((None, None)) | Err(RecvTimeoutError::Disconnected) => Err(Stop::HostLeft),
            Ok(of_server) => Ok(Some(of_server)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
        }
    }
}

/// Answers a request with an error, and ignores any other frame.
fn refuse(frame: &Value) -> Result<(), Stop> {
    if frame["id"].is_null() || frame["method"].is_null() {
        return Ok(());
    }
    write(json!({"id": frame["id"], "error": {"code": -32601, "message": "this agent cannot do that"}}))
}

fn write(mut frame: Value) -> Result<(), Stop> {
    frame["jsonrpc"] = "2.0".into();
    writeln!(io::stdout(), "{frame}").map_err(|_| Stop::HostLeft)
}
