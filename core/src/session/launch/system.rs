//! Runs the launcher's blocking functions for the actors.

use std::{
    fs::{File, TryLockError},
    path::PathBuf,
    sync::Arc,
};

use futures_util::{FutureExt, future::BoxFuture};
use secrecy::SecretString;
use serde_json::Value;

use super::{Launcher, accounts, context, http, prepare, preview};
use crate::{
    context::Sealed,
    driver::{AccountSecret, AgentContext, HttpRequest, HttpResponse, Secret},
    error::Result,
    event::{Body, FileDiff},
    id::{IdGenerator, SessionId},
    model::Environment,
    output,
    prompt::Prompt,
    session::{
        binding::Binding,
        machine::{AccountDecision, AccountQuery, Checkpoint, Machine, Now, Prepared},
        reach::{Closed, Reach},
        records::SessionRecord,
        refusals::discarded,
        system::{Pending, System, Workspace},
    },
    state_dir::{SESSIONS, directory_name},
    store::blocking,
    trust::Verdict,
    worktree::{Abort, Preparation, Recorded, operation},
};

fn run<T: Send + 'static>(
    launcher: &Arc<Launcher>,
    session: &SessionId,
    work: impl FnOnce(&Launcher, &SessionId) -> Result<T> + Send + 'static,
) -> Pending<T> {
    let (launcher, session) = (launcher.clone(), session.clone());
    Box::pin(blocking(move || work(&launcher, &session)))
}

impl System for Arc<Launcher> {
    fn now(&self) -> Now {
        Now::read()
    }

    fn id_generator(&self) -> IdGenerator {
        IdGenerator::random()
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.runtime.spawn(task);
    }

    fn judge_output(&self, schema: Value, answer: String) -> Pending<output::Verdict> {
        Box::pin(blocking(move || Ok(output::judge(&schema, &answer))))
    }

    fn bind(&self, record: &SessionRecord) -> Result<Binding> {
        self.registrations.note_loaded(record);
        self.binding_of(record)
    }
}

impl Workspace for Arc<Launcher> {
    fn prepare_launch(&self, machine: &Machine, environment: &Environment) -> Pending<Prepared> {
        Box::pin(prepare::prepare(self.clone(), machine, environment))
    }

    fn stage_context(&self, machine: &Machine, environment: &Environment) -> Pending<AgentContext> {
        Box::pin(prepare::stage_context(self.clone(), machine, environment))
    }

    fn stage_images(&self, machine: &Machine, prompt: Prompt) -> Pending<Prompt> {
        let (driver, session) = (machine.binding().agent.driver.clone(), &machine.record().session_id);
        run(self, session, move |launcher, id| driver.stage_images(prompt, &launcher.state.session_files(id)?))
    }

    fn save_files(&self, session: &SessionId, files: Vec<Sealed>) -> Pending<()> {
        run(self, session, move |launcher, id| files.iter().try_for_each(|file| file.save(&launcher.state, id)))
    }

    fn read_files(&self, session: &SessionId, names: Vec<String>) -> Pending<Vec<Sealed>> {
        run(self, session, move |launcher, id| {
            names.iter().map(|name| Sealed::read(&launcher.state, id, name)).collect()
        })
    }

    fn remove_files(&self, session: &SessionId) -> Pending<()> {
        run(self, session, |launcher, id| {
            crate::drivers::rescue_users_files(&launcher.state.session_files(id)?, id)?;
            launcher.state.remove_session_files(id)
        })
    }

    fn trust_revision(&self) -> u64 {
        self.trust.revision()
    }

    fn judge_trust(&self, machine: &Machine, environment: &Environment) -> Pending<Verdict> {
        Box::pin(prepare::judge_workdir(self.clone(), machine, environment))
    }

    fn changes_since(
        &self,
        since: Checkpoint,
        machine: &Machine,
        environment: &Environment,
    ) -> Pending<(bool, Vec<Body>)> {
        Box::pin(prepare::changes_since(since, machine, environment))
    }

    fn reaches_state(&self, session: &SessionId, reach: Reach, environment: Option<&Environment>) -> Pending<bool> {
        let home = environment.and_then(|environment| environment.get("HOME")).map(PathBuf::from);
        run(self, session, move |launcher, id| {
            let state = launcher.state.path().to_owned();
            let own = state.join(SESSIONS).join(directory_name(id));
            Ok(reach.enters(&Closed { sealed: own.join(Sealed::FOLDER), own, state }, home.as_deref()))
        })
    }

    fn is_locked(&self, file: PathBuf) -> Pending<bool> {
        let is_held = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        Box::pin(blocking(move || Ok(file.is_file() && File::open(file).is_ok_and(is_held))))
    }

    fn preview_edits(&self, machine: &Machine) -> Pending<Vec<FileDiff>> {
        let (edits, cwd, state) =
            (machine.edits_to_preview(), machine.setup().cwd.clone(), self.state.path().to_owned());
        Box::pin(blocking(move || Ok(edits.iter().map(|edit| preview::diff(edit, &cwd, &state)).collect())))
    }

    fn failed_servers(&self, session: &SessionId, names: Vec<String>) -> Pending<Vec<(String, String)>> {
        run(self, session, |launcher, id| context::failed_servers(launcher, id, names))
    }

    fn delivered(&self, session: &SessionId, marks: Vec<String>) -> Pending<Vec<String>> {
        run(self, session, |launcher, id| {
            let folder = launcher.state.session_files(id)?.path().join(context::DELIVERIES);
            Ok(marks.into_iter().filter(|mark| folder.join(mark).exists()).collect())
        })
    }

    fn prepare_worktree(
        &self,
        record: &SessionRecord,
        is_new: bool,
        environment: &Environment,
        abort: Abort,
    ) -> Pending<Preparation> {
        let (worktree, environment) = (record.worktree.clone(), environment.clone());
        run(self, &record.session_id, move |launcher, id| {
            let pending = operation::Pending::of(&launcher.state, id)?;
            worktree.ok_or_else(|| discarded(id))?.plan.prepare(is_new, &pending, &environment, &abort)
        })
    }

    fn record_files(&self, machine: &Machine) -> Pending<Recorded> {
        let wanted = machine.files_to_record();
        run(self, &machine.record().session_id, move |_, id| {
            let (worktree, before) = wanted.ok_or_else(|| discarded(id))?;
            worktree.record_task(before.as_ref())
        })
    }

    fn keep_environment(&self, session: &SessionId, environment: Option<Environment>) -> Pending<()> {
        run(self, session, move |launcher, id| launcher.keep_environment(id, environment.as_ref()))
    }

    fn kept_environment(&self, session: &SessionId) -> Pending<Option<Environment>> {
        run(self, session, Launcher::kept_environment)
    }

    fn decide_account(&self, query: AccountQuery) -> Pending<AccountDecision> {
        let registry = self.accounts.clone();
        Box::pin(blocking(move || Ok(accounts::consult(&registry, &query))))
    }

    fn reveal(
        &self,
        secret: AccountSecret,
        machine: &Machine,
        environment: Option<&Environment>,
    ) -> Pending<SecretString> {
        Box::pin(prepare::reveal(self.clone(), machine, environment, secret))
    }

    fn derive(&self, session: &SessionId, Secret::Derived(purpose): &Secret) -> SecretString {
        self.secrets.derive(&["session", session.as_str(), purpose])
    }

    fn secrets_to_mask(&self, record: &SessionRecord) -> Pending<Vec<SecretString>> {
        let (launcher, record) = (self.clone(), record.clone());
        Box::pin(blocking(move || Ok(launcher.secrets_near(&record))))
    }

    fn http(&self, session: &SessionId, request: HttpRequest) -> BoxFuture<'static, Result<HttpResponse, String>> {
        let password = request.basic_auth.as_ref().map(|(_, secret)| self.derive(session, secret));
        let (timeout, max_bytes) = (self.limits.request_timeout, self.limits.max_frame_bytes);
        let exchange = self.runtime.spawn_blocking(move || http::exchange(&request, password, timeout, max_bytes));
        Box::pin(exchange.map(|joined| joined.unwrap_or_else(|error| Err(error.to_string()))))
    }
}
