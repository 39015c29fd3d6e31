//! One task's events, filters on all events, and the frames that make no event.

use supermux_core::{EventFilter, EventQuery, event::Body};

use super::rig::*;

embedded_and_connected![a_tasks_stream_has_its_events_and_no_others, all_events_can_be_filtered];
once![frames_that_make_no_event_are_kept_on_request];

async fn a_tasks_stream_has_its_events_and_no_others(rig: &mut Rig) {
    let session = rig.create("claude").await;
    let (first, gate) = rig.hold(&session, "[[say one]] {gate}").await;
    let tasks = [first, session.send("[[fail 400]]").await.unwrap()];
    let live = tasks.each_ref().map(|task| tokio::spawn(all(task.events())));
    gate.open();
    for (task, live) in tasks.iter().zip(live) {
        let live = live.await.unwrap();
        let mut own = stored(&session).await;
        own.retain(|event| event.task_id.as_ref() == Some(task.id()));
        assert_eq!(
            (kind(&live[0]), kind(live.last().unwrap())),
            ("message.accepted".into(), "message.completed".into())
        );
        assert_eq!(live, own);
        assert_eq!(all(task.events_from(Some(own[1].seq), false)).await, own[2..]);
        assert_eq!(all(task.events_from(own.last().map(|last| last.seq), false)).await, []);
    }
    let [completed, failed] = [tasks[0].snapshot().await.unwrap().summary, tasks[1].snapshot().await.unwrap().summary];
    assert_eq!((completed.failed_at, failed.failed_at), (None, Some(failed.finished_at.unwrap())));
}

async fn all_events_can_be_filtered(rig: &mut Rig) {
    let ends = EventFilter::default().with_kind("message.completed");
    let mut live = rig.events_where(ends.clone().with_group("g"), None, true).await.unwrap();
    let outside = rig.create("linked").await;
    let inside = rig.sessions().create(rig.new_session("linked").with_group("g")).await.unwrap();
    for session in [&outside, &inside] {
        ask(session, "say hi; end").await;
    }
    let first = live.next().await.unwrap().unwrap();
    assert_eq!((kind(&first).as_str(), &first.session_id), ("message.completed", inside.id()));

    let read = async |filter| all(rig.events_where(filter, Some(0), false).await.unwrap()).await;
    assert_eq!(read(ends).await.iter().map(|it| &it.session_id).collect::<Vec<_>>(), [outside.id(), inside.id()]);
    let of_one = read(EventFilter::default().with_session(outside.id().clone())).await;
    assert_eq!(
        of_one.iter().map(kind).collect::<Vec<_>>(),
        stored(&outside).await.iter().map(kind).collect::<Vec<_>>()
    );
}

async fn frames_that_make_no_event_are_kept_on_request(rig: &mut Rig) {
    for agent in FAKES {
        for wanted in [false, true] {
            let session = rig.sessions().create(rig.new_session(agent).with_all_frames(wanted)).await.unwrap();
            ask(&session, "[[unknown]] [[stream 20]]").await;
            let events = all(session.events(EventQuery::default().with_native(true))).await;
            let frames = events.iter().filter(|event| event.body == Body::Frame);
            let frames: Vec<_> = frames.map(|event| &event.native.as_ref().unwrap().payload).collect();
            assert_eq!(!frames.is_empty(), wanted, "{agent}");
            let is_reply =
                |frame: &serde_json::Value| frame["type"] == "control_response" || frame["result"].is_object();
            assert!(!frames.iter().any(|frame| is_reply(frame)), "{frames:?}");
            assert!(!wanted || fields(&session, "assistant-delta", "text").await.len() >= 20);
        }
    }
}
