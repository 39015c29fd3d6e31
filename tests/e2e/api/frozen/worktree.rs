//! A repository, and a session with unmerged work in its worktree. It was rewound, and is lent to a borrower who has died.

use std::fs::{self, File};

use futures_util::TryStreamExt;
use supermux_core::{Approve, CloseMode, DiffOptions, MergeOptions};

use super::{SECRET, UNRELEASED, fixture, is_recording, recording};
use crate::api::rig::{self, *};

/// The first version of the formats that has worktrees and loans.
const FIRST: u8 = 2;

#[test]
fn its_work_is_shown_restored_merged_and_discarded() {
    for version in FIRST..=UNRELEASED {
        if is_recording(version) {
            rig::run(Via::Core, record);
        }
        rig::run(Via::Core, async |rig| {
            leave(rig).await;
            recording::restore(&rig.sandbox, &fixture(&format!("worktree-{version}")));
            rig.reopen().await;
            let session = rig.sessions().get(&id("fix")).await.unwrap();
            let patch = async || format!("{:?}", session.diff(DiffOptions::default()).await.unwrap());
            assert!(patch().await.contains("first.txt") && !patch().await.contains("second.txt"));

            session.resume(rig.resume_options()).await.unwrap();
            let task = session.submit("[[seen walnut]]", rig.send_options()).await.unwrap().task;
            assert_eq!(task.result().await.unwrap(), "seen");
            let found: Vec<_> = rig.sessions().search("walnut", None).try_collect().await.unwrap();
            assert_eq!(found.len(), 2);

            session.undo_rewind().await.unwrap();
            session.merge(MergeOptions::default()).await.unwrap();
            assert_eq!(["first.txt", "second.txt"].map(|name| rig.sandbox.read(name).unwrap()), ["1\n", "2\n"]);
            session.discard(false).await.unwrap();
            assert_eq!(rig.sandbox.git(&["branch", "--list"]), "* main");
        });
    }
}

async fn leave(rig: &mut Rig) {
    rig.core().close(CloseMode::Shutdown).await.unwrap();
    rig.crash();
    rig.sandbox.wait_for_no_processes();
}

async fn record(rig: &mut Rig) {
    leave(rig).await;
    fs::write(rig.sandbox.state().join("secret"), SECRET).unwrap();
    rig.reopen().await;
    rig.sandbox.make_repository();
    rig.sandbox.command("rm").args(["-rf", ".git/hooks", ".git/info", ".git/description"]).run().success(); // Git's samples.
    let session = rig.create_with("claude", |new| {
        (new.id, new.worktree, new.approve) = (Some(id("fix")), true, Some(Approve::All));
    });
    let session = session.await.unwrap();
    let first = session.send("Begin\nwalnut [[shell echo 1 > first.txt]]").await.unwrap();
    ask(&session, "[[shell echo 2 > second.txt]]").await;
    session.rewind(first.id()).await.unwrap();

    let path = rig.sandbox.write(rig.sandbox.home().join("lock"), "");
    let lock = File::open(&path).unwrap();
    lock.lock().unwrap();
    session.lend(&path).await.unwrap();
    leave(rig).await;
    let folders = vec![rig.sandbox.state(), rig.sandbox.home(), rig.sandbox.work()];
    recording::save(&rig.sandbox, folders, &fixture(&format!("worktree-{UNRELEASED}")));
}
