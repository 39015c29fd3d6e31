//! Keeps one [`Board`] current for each machine. Among several, one that fails says so on its board, and the rest go on.

use std::{convert::Infallible, future::pending, time::Duration};

use futures_util::future::select_all;
use supermux_core::{Api, Client, Error, ErrorCode};
use tokio::{sync::watch, time::sleep};

use super::board::{Board, Watcher};
use crate::client::machine::Machine;

const RETRY: Duration = Duration::from_secs(5);

pub(crate) struct Machines {
    pub(super) boards: watch::Sender<Vec<Board>>,
    pub(super) group: Option<String>,
    may_start: bool,
}

impl Machines {
    /// `only` is the connection to the one machine, if there are no others.
    pub(crate) fn new(machines: &[Machine], only: Option<Client>, group: Option<String>, may_start: bool) -> Self {
        let boards = machines.iter().map(|machine| Board::new(machine.clone(), only.as_deref().cloned()));
        Self { boards: watch::Sender::new(boards.collect()), group, may_start }
    }

    /// Ends only if the one machine is lost. It may be dropped and called again.
    pub(super) async fn watch(&self) -> Error {
        let machines: Vec<_> = self.boards.borrow().iter().map(|board| board.machine.clone()).collect();
        let is_alone = machines.len() == 1;
        let watch = async |(at, machine)| {
            tokio::select! {
                error = self.keep_current(at, machine, is_alone) => error,
                never = self.show_trouble(at, machine) => match never {},
            }
        };
        select_all(machines.iter().enumerate().map(|each| Box::pin(watch(each)))).await.0
    }

    async fn keep_current(&self, at: usize, machine: &Machine, is_alone: bool) -> Error {
        use ErrorCode::{HostChanged, HostKeyRejected, HostLoginRefused};
        loop {
            let last = self.boards.borrow()[at].failure.clone();
            // A refused login, repeated, could get the user locked out.
            if last.as_ref().is_some_and(|it| matches!(it.code, HostChanged | HostKeyRejected | HostLoginRefused)) {
                return pending().await;
            }
            let Err(error) = async { Watcher::new(&self.connect(at, machine).await?, self, at).run().await }.await;
            if is_alone {
                return error;
            }
            self.boards.send_modify(|boards| boards[at].fail(error));
            sleep(RETRY).await;
        }
    }

    /// A coordinator that someone has stopped stays so.
    async fn connect(&self, at: usize, machine: &Machine) -> Result<Api, Error> {
        let (known, was_stopped) = (self.boards.borrow()[at].api.clone(), self.boards.borrow()[at].was_stopped);
        let api = match known {
            Some(api) => api,
            None => Api::clone(&*machine.connect(self.may_start && !was_stopped).await?),
        };
        self.boards.send_modify(|boards| (boards[at].api, boards[at].failure) = (Some(api.clone()), None));
        Ok(api)
    }

    async fn show_trouble(&self, at: usize, machine: &Machine) -> Infallible {
        let Some(mut trouble) = machine.remote().map(|host| host.trouble()) else { return pending().await };
        loop {
            self.boards.send_modify(|boards| boards[at].trouble.clone_from(&trouble.borrow_and_update()));
            if trouble.changed().await.is_err() {
                return pending().await;
            }
        }
    }
}
