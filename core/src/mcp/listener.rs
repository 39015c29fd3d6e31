//! The socket that bridges connect to, and who is let in.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use supermux_bridge::{Hello, MAX_LINE_BYTES, PROTOCOL_VERSION, Welcome};
use tokio::{io::AsyncWriteExt, net::UnixStream, task::JoinSet};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use super::{
    HostServers, client_server,
    connection::{Admitted, Connection},
    registry::Registry,
};
use crate::{
    error::Result,
    id::{SessionId, is_plain_name},
    socket::{Listener, is_token},
    state_dir::MCP_SOCKET,
    store::blocking,
    types::to_json,
};

const MAX_HELLO_BYTES: usize = 4096;
const HELLO_TIMEOUT: Duration = Duration::from_secs(15);

/// Serves bridges until the core is closed.
pub(crate) fn listen(servers: &HostServers) -> Result<()> {
    let registry = servers.0.clone();
    let mut listener = Listener::open(&registry.backend.launcher.state, MCP_SOCKET, &registry.backend.tenancy)?;
    servers.0.backend.spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                () = registry.backend.engine.closed() => return,
                Some(_) = connections.join_next() => {}
                stream = listener.accept() => drop(connections.spawn(greet(registry.clone(), stream))),
            }
        }
    });
    Ok(())
}

async fn greet(registry: Arc<Registry>, stream: UnixStream) {
    let (reader, mut writer) = stream.into_split();
    let lines_of = |limit| AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), limit);
    let mut lines = FramedRead::with_capacity(reader, lines_of(MAX_HELLO_BYTES), 1024);
    let Ok(Some(Ok(hello))) = tokio::time::timeout(HELLO_TIMEOUT, lines.next()).await else { return };
    let admitted = admit(&registry, &hello).await;
    let welcome = admitted.as_ref().err().unwrap_or(&Welcome::Accepted);
    let told = writer.write_all((to_json(welcome) + "\n").as_bytes()).await;
    if let (Ok(admitted), Ok(())) = (admitted, told) {
        *lines.decoder_mut() = lines_of(MAX_LINE_BYTES);
        Connection::serve(registry.backend.clone(), admitted, lines, writer).await;
    }
}

async fn admit(registry: &Registry, hello: &[u8]) -> Result<Admitted, Welcome> {
    let refused = |reason: &str| Welcome::Refused { reason: reason.to_owned() };
    let retry = |reason: String| Welcome::Retry { reason };
    let hello: Hello = serde_json::from_slice(hello).map_err(|_| refused("the hello is malformed"))?;
    let launcher = &registry.backend.launcher;
    let id = hello.session.parse::<SessionId>().ok();
    let id = id.filter(|id| {
        is_token(&hello.token, &launcher.bridge_token(id, &hello.server)) && is_plain_name(&hello.bridge, 64)
    });
    let id = id.ok_or_else(|| refused("the token is wrong"))?;
    if hello.protocol != PROTOCOL_VERSION {
        return Err(retry(format!("this host speaks bridge protocol {PROTOCOL_VERSION}")));
    }
    let record = registry.backend.engine.record(&id).await.map_err(|error| retry(error.message))?;
    let context = launcher.context.merged_with(&record);
    let server = match context.client_server(&hello.server).cloned() {
        Some(declared) => {
            let (state, id) = (launcher.state.clone(), id.clone());
            let stand_in = blocking(move || client_server::stand_in(&state, &id, &declared)).await;
            Some((stand_in.map_err(|error| retry(error.message))?, None))
        }
        None if context.host_servers().all(|name| name != hello.server) => None,
        None => registry.connect(&hello.server).map(|(server, changes)| (server, Some(changes))),
    };
    let server = server.filter(|_| record.state.is_open());
    let (server, changes) =
        server.ok_or_else(|| retry(format!("session {id} has no host server {} now", hello.server)))?;
    Ok(Admitted { session: record, server, changes, bridge: hello.bridge, resumed: hello.resumed })
}
