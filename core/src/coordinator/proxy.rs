//! Serves the protocol on a pair of pipes, for a client that cannot reach the host's socket.
//!
//! It answers `hello`, and then passes lines on until either side ends. It repeats nothing: the client reconnects, as
//! it would after any crash. Beside a host, it adds its own environment to the calls that take one.

use std::{env, ffi::OsString, path::PathBuf, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite};

use super::{
    PROTOCOL, RemoteHost, WhenAbsent,
    discovery::Discovery,
    link::{LineReader, LineWriter, Link},
    login_path,
    target::Target,
    wire::{self, Folders, HELLO, MAX_REQUEST_BYTES, ProxyGreeting, ProxyHello, Request, STOPPED},
};
use crate::{
    error::{Error, ErrorCode, Result},
    methods::{self, Method, SendPrompt},
    model::Environment,
    session::mend_surrogates,
    state_dir::STORE,
    stop_notice::StopNotice,
};

/// What `supermux proxy` runs: the far end of a [`RemoteHost`]'s line.
#[derive(Debug)]
pub struct Proxy {
    onward: Onward,
    when_absent: WhenAbsent,
}

#[derive(Debug)]
enum Onward {
    Local { state_dir: PathBuf, program: PathBuf },
    Remote(RemoteHost),
}

impl Proxy {
    /// To the host of that state directory, unless the client names another. `program` is the path of `supermux`.
    pub fn local(state_dir: impl Into<PathBuf>, program: impl Into<PathBuf>) -> Self {
        let onward = Onward::Local { state_dir: state_dir.into(), program: program.into() };
        Self { onward, when_absent: WhenAbsent::Start }
    }

    /// To the proxy on another machine. A client in any language can leave ssh to this one.
    pub fn remote(host: RemoteHost) -> Self {
        Self { onward: Onward::Remote(host), when_absent: WhenAbsent::Start }
    }

    /// Never starts a coordinator.
    #[must_use]
    pub fn without_start(self) -> Self {
        Self { when_absent: WhenAbsent::GiveUp, ..self }
    }

    /// Serves one client, until it or the host has gone. An error has been given to the client too.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<()> {
        let (mut reader, mut writer) = (LineReader::new(input), LineWriter::new(output));
        reader.limit = MAX_REQUEST_BYTES;
        let Some(line) = reader.next().await else { return Ok(()) };
        let line = String::from_utf8_lossy(&line);
        let request = Request::parse(&line).ok();
        let opened = async {
            let hello = hello_in(request.as_ref())?;
            let heartbeat = hello.heartbeat_ms.map(|time| Duration::from_millis(time.get()));
            (reader.heartbeat, writer.heartbeat) = (heartbeat, heartbeat);
            // Reconnecting to another machine can take minutes.
            let may_take_long = matches!(self.onward, Onward::Remote(_)) && hello.store_id.is_some();
            let opened = tokio::select! {
                opened = self.open(hello) => opened?,
                () = reader.closed(), if may_take_long => None,
            };
            Ok((methods::encode(&opened.as_ref().map(|(relay, link)| relay.greeting(link)))?, opened))
        };
        let opened: Result<_> = opened.await;
        let answer = opened.as_ref().map(|(greeting, _)| &**greeting);
        let _ = writer.write(wire::response(request.and_then(|it| it.id), answer).as_bytes()).await;
        if let (_, Some((relay, link))) = opened? {
            relay.run(link, reader, writer).await;
        }
        Ok(())
    }

    async fn open(self, hello: ProxyHello) -> Result<Option<(Relay, Link)>> {
        let when_absent = hello.when_absent.filter(|asked| *asked != WhenAbsent::Start).unwrap_or(self.when_absent);
        let target = match self.onward {
            Onward::Local { state_dir, program } => {
                let state_dir = hello.state_dir.map_or(state_dir, |asked| RemoteHost::below(&home(), &asked));
                if hello.store_id.is_some() && !state_dir.join(STORE).exists() {
                    return Err(changed());
                }
                if Discovery::is_in_vain(&state_dir, when_absent) {
                    return Ok(None);
                }
                let mut discovery = Discovery::open(&state_dir, when_absent, program)?;
                discovery.is_for_proxy = true;
                Target::Local(discovery)
            }
            Onward::Remote(host) => {
                Target::Remote(hello.state_dir.into_iter().fold(host, RemoteHost::state_dir), when_absent)
            }
        };
        // The stop is still worth trying without it, as on a full disk.
        let notice = hello.stopping.then(|| target.give_stop_notice().ok()).flatten();
        let link = match &hello.store_id {
            Some(store_id) => Some(target.reconnect(store_id).await?),
            None => target.connect().await?,
        };
        let Some(link) = link else { return Ok(None) };
        // A host of the first release gives none.
        if hello.store_id.is_some_and(|store_id| !store_id.is_empty() && store_id != link.info.store_id) {
            return Err(changed());
        }
        Ok(Some((Relay { target, notice, search_path: None }, link)))
    }
}

fn hello_in(request: Option<&Request<'_>>) -> Result<ProxyHello> {
    let params = request.filter(|request| request.method == HELLO).map(Request::params);
    match params.and_then(|params| serde_json::from_str::<ProxyHello>(params.get()).ok()) {
        Some(hello) if hello.protocol == PROTOCOL => Ok(hello),
        Some(hello) => Err(wire::incompatible(PROTOCOL, hello.protocol)),
        None => Err(Error::invalid_input("the first call must be `hello`, with a protocol version")),
    }
}

fn changed() -> Error {
    Error::new(
        ErrorCode::HostChanged,
        "it no longer has the store that it had before the line dropped, so nothing is sent again",
    )
}

fn home() -> PathBuf {
    env::home_dir().unwrap_or_else(|| "/".into())
}

struct Relay {
    target: Target,
    notice: Option<StopNotice>,
    /// Once the login shell has been asked.
    search_path: Option<OsString>,
}

impl Relay {
    fn greeting(&self, link: &Link) -> ProxyGreeting {
        let folders = match &self.target {
            Target::Local(discovery) => Folders { home: home(), state_dir: discovery.state.path().to_owned() },
            Target::Remote(host, _) => host.folders(),
        };
        ProxyGreeting { info: link.info.clone(), folders }
    }

    async fn run(self, mut link: Link, from_client: LineReader, mut to_client: LineWriter) {
        let requests = stream::unfold((self, from_client), async |(mut relay, mut lines)| {
            let line = relay.complete(lines.next().await?).await;
            Some((line, (relay, lines)))
        });
        let responses = stream::unfold(link.reader, async |mut lines| Some((lines.next().await?, lines)));
        let forward = async {
            if link.writer.write_each(requests.boxed()).await.is_err() {
                // The responses that are on their way are still passed on.
                std::future::pending().await
            }
        };
        tokio::select! {
            () = forward => {}
            _ = to_client.write_each(responses) => {}
        }
    }

    /// What the proxy cannot read is passed on as it is, for the host to refuse.
    async fn complete(&mut self, line: Vec<u8>) -> Vec<u8> {
        self.with_environment(&line).await.map_or(line, Vec::from)
    }

    async fn with_environment(&mut self, line: &[u8]) -> Option<String> {
        let line = mend_surrogates(str::from_utf8(line).ok()?.into());
        let request = Request::parse(&line).ok()?;
        self.notice.take_if(|_| request.method == STOPPED);
        let Target::Local(Discovery { state, .. }) = &self.target else { return None };
        let add = methods::lacking_environment(&request.method, request.params())?;
        let search_path = match &self.search_path {
            Some(known) => known.clone(),
            // Its agent was found when the session began.
            None if request.method == SendPrompt::NAME => login_path::remembered(state).await,
            None => self.search_path.insert(login_path::current(state).await).clone(),
        };
        let mut environment = Environment::inherited();
        environment.set("PATH", search_path);
        Some(wire::request(request.id.map_or("null", |id| id.get()), &request.method, &add(environment).ok()?))
    }
}
