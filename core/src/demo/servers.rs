//! The scripted agent's MCP client. A server is started when a script first calls a tool.

use std::{
    io::{BufReader, Write},
    process::{ChildStdin, Command, Stdio},
};

use serde_json::{Value, json};

use super::host::{Host, Stop, forward};

pub(super) struct Server {
    /// As ACP describes it.
    spec: Value,
    input: Option<ChildStdin>,
}

impl Server {
    pub(super) fn new(spec: Value) -> Self {
        Self { spec, input: None }
    }

    fn send(&mut self, mut frame: Value) -> Result<(), Stop> {
        frame["jsonrpc"] = "2.0".into();
        let sent = self.input.as_mut().and_then(|input| input.write_all(format!("{frame}\n").as_bytes()).ok());
        sent.ok_or_else(|| Stop::Failed(format!("the MCP server {} has exited", self.spec["name"])))
    }
}

impl Host {
    /// Calls the tool `NAME` or `SERVER/NAME`, and gives the text of its result, also of an error.
    pub(super) fn call_tool(&mut self, wanted: &str, input: &Value) -> Result<String, Stop> {
        let (index, name) = self.find_tool(wanted)?;
        let call = |host: &mut Self, _| {
            let reply = host.ask_server(index, "tools/call", json!({"name": name, "arguments": input}))?;
            let texts = list(&reply["result"]["content"]).iter().map(|block| &block["text"]);
            let texts: Vec<_> = texts.chain([&reply["error"]["message"]]).filter_map(Value::as_str).collect();
            Ok((reply["error"].is_null() && reply["result"]["isError"] != true, texts.join("\n")))
        };
        Ok(self.as_tool_call(json!({"title": wanted, "kind": "other", "rawInput": input}), call)?.1)
    }

    fn find_tool(&mut self, wanted: &str) -> Result<(usize, String), Stop> {
        let mut offered = Vec::new();
        for index in 0..self.servers.len() {
            self.start_server(index)?;
            let reply = self.ask_server(index, "tools/list", json!({}))?;
            for name in list(&reply["result"]["tools"]).iter().map(|tool| text(&tool["name"])) {
                let qualified = format!("{}/{name}", text(&self.servers[index].spec["name"]));
                if wanted == name || wanted == qualified {
                    return Ok((index, name.to_owned()));
                }
                offered.push(qualified);
            }
        }
        Err(Stop::Failed(format!("the script calls the tool {wanted}, and the session has only {offered:?}")))
    }

    fn start_server(&mut self, index: usize) -> Result<(), Stop> {
        let Server { spec, input: input @ None } = &mut self.servers[index] else { return Ok(()) };
        let mut command = Command::new(text(&spec["command"]));
        command.args(list(&spec["args"]).iter().map(text)).stdin(Stdio::piped()).stdout(Stdio::piped());
        command.envs(list(&spec["env"]).iter().map(|variable| (text(&variable["name"]), text(&variable["value"]))));
        let failed = |error| Stop::Failed(format!("the MCP server {} cannot be started: {error}", spec["name"]));
        // It ends with its stdin, and the keeper ends whatever does not.
        let mut process = command.spawn().map_err(failed)?;
        *input = process.stdin.take();
        process.stdout.into_iter().for_each(|output| forward(BufReader::new(output), Some(index), self.sender.clone()));
        let client = json!({"name": "scripted", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        self.ask_server(index, "initialize", hello)?;
        self.servers[index].send(json!({"method": "notifications/initialized"}))
    }

    fn ask_server(&mut self, index: usize, method: &str, params: Value) -> Result<Value, Stop> {
        let id = self.next_id();
        self.servers[index].send(json!({"id": id, "method": method, "params": params}))?;
        self.reply(Some(index), id)
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
