//! Makes a remote MCP server look like one on stdio.
//!
//! So every agent takes such a server, under the same policy as any other, and none is given the headers. It speaks
//! Streamable HTTP, and the older HTTP with server-sent events to a server that refuses that. A request is never
//! sent twice, unless the server says that it has not run it.

mod events;
mod http;

use std::{
    collections::{BTreeMap, HashSet},
    io::{self, BufRead, BufReader, Read, Write},
    process::exit,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use attohttpc::{Method, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use url::Url;

use self::http::{Http, header, is_stream, within};
use crate::{MAX_LINE_BYTES, Remote};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
const INITIALIZE: &str = "initialize";
const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

impl Remote {
    /// Says what is wrong with a URL, and never quotes it.
    pub fn check_url(url: &str) -> Result<(), &'static str> {
        parse_url(url).map(drop)
    }
}

fn parse_url(url: &str) -> Result<Url, &'static str> {
    match Url::parse(url) {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            Err("has a login in its URL; use a header")
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err("has no http or https URL"),
    }
}

/// What the relay reads of a message. The rest passes through as it is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    id: Option<Value>,
    method: Option<String>,
}

struct Relay {
    url: Url,
    http: Http,
    state: Mutex<State>,
    /// Held while an expired session is replaced.
    renewal: Mutex<()>,
}

#[derive(Default)]
struct State {
    /// The session's id and the protocol's version.
    headers: BTreeMap<&'static str, String>,
    initialize: Option<String>,
    /// Where an older server takes messages. Its replies come on the one stream.
    endpoint: Option<Url>,
    /// The ids of the agent's requests that have no reply yet.
    open: HashSet<Value>,
}

pub(crate) fn run(remote: &Remote) -> io::Result<()> {
    let note_failure = |cause: &str| remote.failure_file.iter().try_for_each(|file| std::fs::write(file, cause));
    let relay = parse_url(&remote.url).map_err(str::to_owned).and_then(|url| {
        Ok(Arc::new(Relay { url, http: Http::new(remote)?, state: Mutex::default(), renewal: Mutex::default() }))
    });
    let relay = relay.or_else(|cause| note_failure(&cause).and(Err(io::Error::other(cause))))?;
    for line in io::stdin().lock().lines() {
        let line = line?;
        let Ok(Head { id, method }) = serde_json::from_str(&line) else { continue };
        let Some((id, method)) = id.zip(method.clone()) else {
            if relay.post(&line).is_ok() && method.as_deref() == Some("notifications/initialized") {
                let relay = relay.clone();
                thread::Builder::new().spawn(move || relay.listen())?;
            }
            continue;
        };
        lock(&relay.state).open.insert(id.clone());
        match method.as_str() {
            // The agent then falls back to `initialize`, which both transports have.
            "server/discover" => relay.refuse(&id, -32601, "it is opened with `initialize`"),
            INITIALIZE => {
                if let Err(cause) = relay.initialize(&line, &id) {
                    note_failure(&cause)?;
                    relay.refuse(&id, -32000, &cause);
                }
            }
            _ => {
                let relay = relay.clone();
                let call = move || relay.call(&line, &id).unwrap_or_else(|cause| relay.refuse(&id, -32000, &cause));
                thread::Builder::new().spawn(call)?;
            }
        }
    }
    let headers = relay.headers();
    if headers.contains_key(SESSION) {
        let _ = relay.http.send(&Method::DELETE, &relay.url, &headers, b"");
    }
    Ok(())
}

impl Relay {
    fn initialize(self: &Arc<Self>, line: &str, id: &Value) -> Result<(), String> {
        lock(&self.state).initialize = Some(line.to_owned());
        let response = self.open_session(line)?;
        let is_older = matches!(response.status().as_u16(), 400 | 404 | 405) && self.open_older_stream()?;
        if is_older { self.call(line, id) } else { self.take_reply(response, id) }
    }

    fn open_session(&self, initialize: &str) -> Result<Response, String> {
        let response = self.http.send(&Method::POST, &self.url, &BTreeMap::new(), initialize.as_bytes())?;
        lock(&self.state).headers.extend(header(&response, SESSION).map(|id| (SESSION, id.to_owned())));
        Ok(response)
    }

    fn call(&self, line: &str, id: &Value) -> Result<(), String> {
        let used = self.headers();
        let mut response = self.post(line)?;
        // The server has forgotten the session, as after a restart, and so has not run the request.
        if response.status() == StatusCode::NOT_FOUND && used.contains_key(SESSION) {
            self.renew_session(&used)?;
            response = self.post(line)?;
        }
        if lock(&self.state).endpoint.is_some() && response.is_success() {
            Ok(())
        } else {
            self.take_reply(response, id)
        }
    }

    fn renew_session(&self, expired: &BTreeMap<&str, String>) -> Result<(), String> {
        let _one_at_a_time = lock(&self.renewal);
        let initialize = lock(&self.state).initialize.clone().unwrap_or_default();
        if self.headers().get(SESSION) == expired.get(SESSION) {
            let response = self.open_session(&initialize)?;
            if is_stream(&response) {
                // The session is not open before its reply.
                let mut stream = BufReader::new(response);
                while events::next(&mut stream).is_ok_and(|event| event.is_some_and(|it| it.data.trim().is_empty())) {}
            }
            self.post(INITIALIZED)?;
        }
        Ok(())
    }

    fn post(&self, line: &str) -> Result<Response, String> {
        let url = lock(&self.state).endpoint.clone().unwrap_or_else(|| self.url.clone());
        self.http.send(&Method::POST, &url, &self.headers(), line.as_bytes())
    }

    /// Passes on all that a response holds, up to the reply to that request.
    fn take_reply(&self, mut response: Response, id: &Value) -> Result<(), String> {
        let is_open = || lock(&self.state).open.contains(id);
        let status = response.status();
        if !is_stream(&response) {
            let mut body = String::new();
            response.take(MAX_LINE_BYTES as u64).read_to_string(&mut body).map_err(|error| error.to_string())?;
            // The body of a refusal may repeat a header.
            if status.is_success() {
                self.pass_on(&body);
            }
            return if is_open() { Err(format!("it answered {status}, with no reply")) } else { Ok(()) };
        }
        loop {
            let last_id = self.pass_on_stream(response, is_open)?;
            // A server that numbers its events may close the stream, and go on where that stopped.
            match last_id.filter(|_| is_open()) {
                Some(last_id) => response = self.stream_after(Some(last_id))?,
                None if is_open() => return Err("it ended its response with no reply".to_owned()),
                None => return Ok(()),
            }
        }
    }

    /// Returns the id of the last event that had one.
    fn pass_on_stream(&self, response: Response, goes_on: impl Fn() -> bool) -> Result<Option<String>, String> {
        let (mut stream, mut last_id) = (BufReader::new(response), None);
        while goes_on()
            && let Some(event) = events::next(&mut stream).map_err(|error| error.to_string())?
        {
            self.pass_on(&event.data);
            last_id = event.id.or(last_id);
        }
        Ok(last_id)
    }

    fn stream_after(&self, last_id: Option<String>) -> Result<Response, String> {
        let mut headers = self.headers();
        if let Some(last_id) = last_id {
            thread::sleep(RECONNECT_PAUSE);
            headers.insert("last-event-id", last_id);
        }
        let response = self.http.send(&Method::GET, &self.url, &headers, b"")?;
        if is_stream(&response) { Ok(response) } else { Err(format!("it answered {}", response.status())) }
    }

    /// Passes on what the server says unasked, for as long as it offers that.
    fn listen(&self) {
        let mut last_id = None;
        while lock(&self.state).endpoint.is_none()
            && let Ok(response) = self.stream_after(last_id.clone())
        {
            last_id = self.pass_on_stream(response, || true).unwrap_or_default().or(last_id);
            thread::sleep(RECONNECT_PAUSE);
        }
    }

    /// Returns whether the server speaks the older transport. Its session ends with its stream, and so does the relay.
    fn open_older_stream(self: &Arc<Self>) -> Result<bool, String> {
        let Ok(mut stream) = self.stream_after(None).map(BufReader::new) else { return Ok(false) };
        let Ok(Some(first)) = events::next(&mut stream) else { return Ok(false) };
        if first.name != "endpoint" {
            return Ok(false);
        }
        lock(&self.state).endpoint = Some(within(&self.url, first.data.trim())?);
        let relay = self.clone();
        let read = move || {
            while let Ok(Some(event)) = events::next(&mut stream) {
                relay.pass_on(&event.data);
            }
            let open = lock(&relay.state).open.clone();
            open.iter().for_each(|id| relay.refuse(id, -32000, "it ended its stream with no reply"));
            exit(1)
        };
        thread::Builder::new().spawn(read).map_err(|error| error.to_string())?;
        Ok(true)
    }

    fn refuse(&self, id: &Value, code: i32, cause: &str) {
        let error = json!({"code": code, "message": format!("the remote MCP server failed: {cause}")});
        self.pass_on(&json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string());
    }

    /// Writes a message as one line. The agent gets one reply to each request.
    fn pass_on(&self, message: &str) {
        let Ok(Head { id, method }) = serde_json::from_str(message) else { return };
        if method.is_none() {
            let mut state = lock(&self.state);
            if !id.is_some_and(|id| state.open.remove(&id)) {
                return;
            }
            if !state.headers.contains_key(VERSION) {
                state.headers.extend(version_in(message).map(|version| (VERSION, version)));
            }
        }
        let mut stdout = io::stdout().lock();
        if writeln!(stdout, "{}", message.trim().replace(['\n', '\r'], " ")).and_then(|()| stdout.flush()).is_err() {
            exit(0);
        }
    }

    fn headers(&self) -> BTreeMap<&'static str, String> {
        lock(&self.state).headers.clone()
    }
}

/// The version that a reply to `initialize` names.
fn version_in(reply: &str) -> Option<String> {
    let field = |json: &str, name: &str| {
        Some(serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok()?.get(name)?.get().to_owned())
    };
    serde_json::from_str(&field(&field(reply, "result")?, "protocolVersion")?).ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
