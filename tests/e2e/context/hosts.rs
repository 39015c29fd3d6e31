//! A context through a `Host`.

use supermux_core::{Agent, Host, Registration, drivers::Codex};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_start_replaces_the_stored_items_and_keeps_the_instructions() {
    let sandbox = Sandbox::new();
    let start = async |context: Context| {
        let host = Host::open(sandbox.core_with_helpers().host_server(orders())).await.unwrap();
        let registration = Registration::new("s".parse().unwrap(), Agent::new("codex", Codex::default()));
        let session = host.register(registration).unwrap().start(sandbox.session_with(FakeCodex, context)).await;
        (host, session.unwrap())
    };
    let (host, session) = start(with_orders().with_instructions("Speak Zulu.")).await;
    assert!(sees(&session, "Zulu").await);
    let before = pid(&session).await;
    drop(host);

    for same in [with_orders().with_instructions("Speak Welsh."), Context::default()] {
        let (_host, session) = start(same).await;
        assert_eq!(answer(&session, "[[call lookup {}]] [[result]]").await, "lookup answered s");
        assert_eq!(pid(&session).await, before);
    }
    let (_host, session) = start(with_skills(&sandbox, "greet").with_instructions("Speak Welsh.")).await;
    assert_eq!(answer(&session, "[[tools]]").await, "none");
    assert_eq!(session.context().await.unwrap(), with_skills(&sandbox, "greet").with_instructions("Speak Zulu."));
}
