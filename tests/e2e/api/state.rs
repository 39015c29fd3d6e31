//! State directories that cannot be used as they are.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use supermux_core::{
    CloseMode, Core, CoreBuilder,
    ErrorCode::{self, *},
    Limits, SessionFilter,
};
use supermux_tests::alive;

use super::rig::*;

embedded_and_connected![a_damaged_session_hides_no_other_and_can_be_removed];
once![a_second_core_is_refused, a_store_that_cannot_be_trusted_is_left_alone];

async fn edit_store(rig: &Rig, sql: &str) {
    rig.core().close(CloseMode::Detach).await.unwrap();
    rusqlite::Connection::open(rig.sandbox.state().join("store.db")).unwrap().execute_batch(sql).unwrap();
}

async fn refusal(builder: CoreBuilder) -> ErrorCode {
    code(unlocked(async |builder: CoreBuilder| builder.open().await, builder).await)
}

async fn a_damaged_session_hides_no_other_and_can_be_removed(rig: &mut Rig) {
    let sound = rig.create("puppet").await;
    for (table, column) in [("sessions", "id"), ("runtimes", "session")] {
        let session = rig.create("puppet").await;
        let (id, pid) = (session.id(), snapshot(&session).await.agent_pid.unwrap());
        edit_store(rig, &format!("UPDATE {table} SET json = '{{' WHERE {column} = '{id}'")).await;
        rig.reopen().await;

        let listed = all(rig.sessions().list(SessionFilter::default())).await;
        let errors: Vec<_> = listed.iter().map(|it| (&it.session_id, it.error.as_ref().map(|it| it.code))).collect();
        assert_eq!(errors, [(sound.id(), None), (id, Some(InvalidSessionRecord))]);
        assert_eq!(ask(&rig.session(&sound).await, "say well; end").await, "well");
        assert_eq!(code(rig.sessions().forget(id).await), SessionBusy);
        rig.sessions().close(id, CloseMode::Shutdown).await.unwrap();
        assert!(!alive(pid));
        rig.sessions().forget(id).await.unwrap();
    }
}

async fn a_second_core_is_refused(rig: &mut Rig) {
    let session = rig.create("puppet").await;
    assert_eq!(code(rig.builder().open().await), StateLocked);
    assert_eq!(ask(&session, "say well; end").await, "well");
    assert_eq!(refusal(Core::builder("")).await, InvalidOptions);
    assert_eq!(refusal(rig.builder().limits(with(Limits::default(), |it| it.max_pending = 0))).await, InvalidOptions);
}

async fn a_store_that_cannot_be_trusted_is_left_alone(rig: &mut Rig) {
    edit_store(rig, "PRAGMA user_version = 999").await;
    assert_eq!(refusal(rig.builder()).await, StoreTooNew);

    let garbage = "not a database ".repeat(100);
    let store = rig.sandbox.write("garbled/store.db", &garbage);
    fs::set_permissions(&store, fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!(refusal(Core::builder(store.parent().unwrap())).await, StorageFailed);

    let linked = rig.sandbox.root().join("linked");
    fs::create_dir(&linked).unwrap();
    symlink(&store, linked.join("store.db")).unwrap();
    assert_eq!(refusal(Core::builder(linked)).await, StateUnsafe);
    assert_eq!(fs::read_to_string(&store).unwrap(), garbage);
}
