//! What the core's two servers share: a private socket, and the check of a token.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;
use tokio::{
    net::{UnixListener, UnixStream},
    sync::watch,
};

use crate::{
    error::{Error, ErrorCode, Result},
    state_dir::StateDir,
    tenancy::Tenancy,
};

/// A socket in the state directory. It is made again if it is deleted.
pub(crate) struct Listener {
    state: StateDir,
    name: &'static str,
    socket: UnixListener,
    deletions: watch::Receiver<()>,
}

impl Listener {
    /// Only the holder of the state directory's lock may call this.
    pub(crate) fn open(state: &StateDir, name: &'static str, tenancy: &Tenancy) -> Result<Self> {
        let socket = bind(state, name)?;
        Ok(Self { deletions: tenancy.deletions_of(state.root.socket_path(name)?), socket, state: state.clone(), name })
    }

    /// The next connection from this user. Cancel-safe.
    pub(crate) async fn accept(&mut self) -> UnixStream {
        loop {
            tokio::select! {
                stream = accept(&self.socket) => return stream,
                Ok(()) = self.deletions.changed() => {}
            }
            if self.state.root.socket_path(self.name).is_ok_and(|path| !path.exists()) {
                match bind(&self.state, self.name) {
                    Ok(socket) => self.socket = socket,
                    Err(error) => tracing::warn!(%error, "a socket that was deleted could not be made again"),
                }
            }
        }
    }
}

fn bind(state: &StateDir, name: &str) -> Result<UnixListener> {
    let listener = state.root.listen(name)?;
    let failed = |error| Error::new(ErrorCode::StartupFailed, format!("{name} cannot be served: {error}"));
    listener.set_nonblocking(true).and_then(|()| UnixListener::from_std(listener)).map_err(failed)
}

async fn accept(listener: &UnixListener) -> UnixStream {
    loop {
        match listener.accept().await {
            Ok((stream, _))
                if stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw()) =>
            {
                return stream;
            }
            Ok(_) => {}
            // Out of descriptors, most likely, which passes as connections end.
            Err(error) => {
                tracing::warn!(%error, "a connection could not be accepted");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

pub(crate) fn is_token(given: &str, token: &SecretString) -> bool {
    given.as_bytes().ct_eq(token.expose_secret().as_bytes()).into()
}
