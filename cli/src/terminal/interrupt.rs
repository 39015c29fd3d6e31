//! Makes Ctrl-C cancel the task or login that this command started, and nothing else.
//!
//! SIGHUP and SIGTERM keep their defaults: they end the command and cancel nothing.

use std::{
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use supermux_core::{Error, Login, Submission, Task};
use tokio::{
    runtime::{Builder, Handle},
    signal::unix::{SignalKind, signal},
    sync::watch,
    task::{JoinHandle, spawn_blocking},
    time::timeout,
};

use super::{output::Output, style};
use crate::failure::{Exit, Failure, Result};

/// How long a cancellation may take before the user is told of it.
const SILENCE: Duration = Duration::from_secs(1);
/// How long a command may take to print the end of a task that Ctrl-C has cancelled.
const PRINT_TIMEOUT: Duration = Duration::from_secs(2);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether the command is ending because of Ctrl-C.
pub(crate) fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// Lets a command tell [`guard`] what Ctrl-C should cancel.
pub(crate) struct CancelScope(watch::Sender<CancelTarget>);

#[derive(Clone)]
enum CancelTarget {
    Nothing,
    /// A prompt is on its way, and may be stored already.
    Unknown,
    Task(Task),
    Login(Login),
    /// Another program has the terminal, and Ctrl-C is meant for that.
    Child,
}

/// Takes Ctrl-C back when it is dropped.
pub(crate) struct LeftToChild<'a>(&'a CancelScope);

impl Drop for LeftToChild<'_> {
    fn drop(&mut self) {
        self.0.0.send_replace(CancelTarget::Nothing);
    }
}

impl CancelScope {
    pub(crate) fn leave_to_child(&self) -> LeftToChild<'_> {
        self.0.send_replace(CancelTarget::Child);
        LeftToChild(self)
    }

    /// Awaits `call`. From now on Ctrl-C cancels the submitted task, even if the receipt has not arrived yet.
    pub(crate) async fn submit(&self, call: impl Future<Output = Result<Submission, Error>>) -> Result<Submission> {
        self.0.send_replace(CancelTarget::Unknown);
        let submission = call.await;
        self.0.send_replace(
            submission.as_ref().map_or(CancelTarget::Nothing, |made| CancelTarget::Task(made.task.clone())),
        );
        Ok(submission?)
    }

    /// Like [`Self::submit`], for a login.
    pub(crate) async fn log_in(&self, call: impl Future<Output = Result<Login, Error>>) -> Result<Login> {
        self.0.send_replace(CancelTarget::Unknown);
        let login = call.await;
        self.0.send_replace(login.clone().map_or(CancelTarget::Nothing, CancelTarget::Login));
        Ok(login?)
    }
}

/// Runs a command on a thread of its own, where it may block on stdin or on a stalled reader, while
/// this thread drives its connection and listens for Ctrl-C.
pub(crate) fn guard(command: impl AsyncFnOnce(CancelScope) -> Exit + Send + 'static) -> Result {
    let runtime = Builder::new_current_thread().enable_all().build().map_err(|error| Failure::io("start", &error))?;
    let outcome = runtime.block_on(async {
        let mut ctrl_c = signal(SignalKind::interrupt()).map_err(|error| Failure::io("catch Ctrl-C", &error))?;
        let (sender, target) = watch::channel(CancelTarget::Nothing);
        let mut command = spawn_blocking(move || Handle::current().block_on(command(CancelScope(sender))));
        loop {
            tokio::select! {
                biased;
                _ = ctrl_c.recv() => if !matches!(*target.borrow(), CancelTarget::Child) {
                    break;
                },
                exit = &mut command => return Ok(exit.unwrap_or(Exit::Failed)),
            }
        }
        IS_INTERRUPTED.store(true, Ordering::Relaxed);
        tokio::select! {
            cancelled = cancel(target, command) => cancelled?,
            _ = ctrl_c.recv() => {}
        }
        Ok(Exit::CtrlC)
    });
    // The command's thread may still be blocked, and must not find its runtime gone.
    std::mem::forget(runtime);
    outcome
}

async fn cancel(mut target: watch::Receiver<CancelTarget>, command: JoinHandle<Exit>) -> Result<()> {
    let known = target.wait_for(|target| !matches!(target, CancelTarget::Unknown)).await.map(|target| target.clone());
    let task = match known {
        Ok(CancelTarget::Task(task)) => task,
        Ok(CancelTarget::Login(login)) => return Ok(login.cancel().await.map(drop)?),
        _ => return Ok(()),
    };
    let mut cancelling = pin!(task.cancel());
    match timeout(SILENCE, &mut cancelling).await {
        Ok(cancelled) => cancelled?,
        Err(_) => {
            let remark = match task.api().remote_host() {
                None => "waiting for the agent to stop; another Ctrl-C leaves that to the coordinator".to_owned(),
                Some(host) => format!(
                    "waiting for {0} to stop the agent; after another Ctrl-C, task {1} may go on until you cancel it there",
                    host.name(),
                    task.id()
                ),
            };
            spawn_blocking(move || Output::new(false).note(style::QUIET, &remark));
            cancelling.await?
        }
    };
    let _ = timeout(PRINT_TIMEOUT, command).await;
    Ok(())
}

/// Catches SIGINT, SIGTERM and SIGHUP from now on, for the commands that do not run under [`guard`].
pub(crate) fn any_signal() -> Result<impl Future<Output = ()>> {
    let catch = |kind| signal(kind).map_err(|error| Failure::io("catch signals", &error));
    let mut signals = [catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?, catch(SignalKind::hangup())?];
    Ok(async move {
        futures_util::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}
