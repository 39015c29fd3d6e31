//! Launching, the first frame, settings and images.

use std::fs;

use super::*;
use crate::{
    driver::{Driver, EnvValue, Operation, PrivateDir, Reply},
    error::{Error, Result},
    prompt::Prompt,
    settings::{ClaudeMode, Configuration, Permissions},
};

/// The arguments that every launch begins with.
const FIXED: usize = 7;

fn resume(id: &str, saved: bool) -> Result<Rig> {
    Rig::start_with(Antigravity::default(), |_, conversation| {
        (conversation.id, conversation.saved) = (Some(id.into()), saved);
    })
}

fn in_mode(mode: &str) -> Rig {
    let permissions = Antigravity::default().parse_permissions(mode).unwrap();
    Rig::start_with(Antigravity::default(), |setup, _| setup.permissions = Some(permissions)).unwrap()
}

fn refusal(rig: &Rig) -> &Error {
    let [Output::Fail(error)] = &rig.outputs[..] else { panic!("{}", rig.render()) };
    error
}

#[test]
fn it_runs_in_a_shadow_home_and_is_sent_nothing_at_first() {
    let rig = Rig::start(Antigravity::default());
    let args = "--input-format stream-json --output-format stream-json --disable-slash-commands --print-timeout 8760h";
    assert_eq!((rig.args.join(" ").as_str(), &rig.outputs[..]), (args, &[][..]));
    let scratch = rig.scratch.path().canonicalize().unwrap();
    let shadow = scratch.join("private/home");
    assert_eq!(rig.variables[0], ("HOME".into(), EnvValue::Text(shadow.to_str().unwrap().into())));
    let cli = ".gemini/antigravity-cli";
    assert_eq!(shadow.join(cli).canonicalize().unwrap(), scratch.join("home").join(cli));
}

#[test]
fn each_mode_has_its_flags_however_it_is_typed() {
    let flags = ["default", " Accept-edits\r\n", "PLAN", "bypass"].map(|mode| in_mode(mode).args[FIXED..].join(" "));
    assert_eq!(flags, ["", "--mode accept-edits", "--mode plan", "--dangerously-skip-permissions"]);
    let driver = Antigravity::default();
    assert!(driver.parse_permissions("yolo").unwrap_err().message.ends_with("default, acceptEdits, plan, bypass"));
    assert!(driver.check_permissions(&Permissions::Claude { permission_mode: ClaudeMode::Plan }).is_err());
}

#[test]
fn a_process_that_allows_everything_is_refused_unless_that_was_asked_for() {
    let lax = with(init("c-1"), json!({ "init": { "permission_mode": "always-proceed" } }));
    let [mut plan, mut bypass] = ["plan", "bypass"].map(in_mode);
    plan.frame(&lax);
    bypass.frame(&lax);
    assert!(refusal(&plan).message.contains("allow everything"));
    assert_eq!(bypass.outputs, [Output::Ready]);
}

#[test]
fn a_conversation_is_saved_by_its_first_step() {
    let [before, after] = [ready(), working()].map(|rig| (rig.conversation.id.unwrap(), rig.conversation.saved));
    assert_eq!((before, after), (("c-1".into(), false), ("c-1".into(), true)));
}

#[test]
fn a_resume_names_its_conversation() {
    let mut rig = resume("c-1", true).unwrap();
    rig.frame(&init("c-1"));
    assert_eq!(rig.args[FIXED..], ["--conversation", "c-1"]);
    assert_eq!(rig.outputs, [Output::Ready]);
}

#[test]
fn another_id_is_a_loss_only_for_a_conversation_that_had_a_turn() {
    let [mut saved, mut empty] = [true, false].map(|saved| resume("c-1", saved).unwrap());
    saved.frame(&init("c-2"));
    empty.frame(&init("c-2"));
    assert_eq!((refusal(&saved).code, saved.conversation.id.as_deref()), (ErrorCode::ConversationLost, Some("c-1")));
    assert_eq!((&empty.outputs[..], empty.conversation.id.as_deref()), (&[Output::Ready][..], Some("c-2")));
}

#[test]
fn an_id_never_becomes_a_flag_or_a_path() {
    for id in ["--dangerously-skip-permissions", "a/../b", ""] {
        assert_eq!(resume(id, true).err().unwrap().code, ErrorCode::ConversationLost);
        let mut rig = Rig::start(Antigravity::default());
        rig.frame(&init(id));
        assert_eq!((refusal(&rig).code, &rig.conversation.id), (ErrorCode::AgentError, &None));
    }
}

#[test]
fn a_failure_at_the_start_is_told_by_its_words() {
    for (words, code) in [
        ("authentication failed or timed out", ErrorCode::AuthRequired),
        ("Eligibility check failed: not available in your region", ErrorCode::AuthRequired),
        ("Eligibility check failed: dial tcp: no such host", ErrorCode::AgentError),
        ("rpc error: PERMISSION_DENIED", ErrorCode::AuthRequired),
        ("request failed (HTTP 401)", ErrorCode::AuthRequired),
        ("Individual quota reached. Resets in 1h", ErrorCode::RateLimited),
        ("unknown model \"gemini-403\"", ErrorCode::AgentError),
    ] {
        let mut rig = Rig::start(Antigravity::default());
        rig.frame(&failure(words));
        assert_eq!(refusal(&rig).code, code, "{words}");
        assert!(refusal(&rig).message.starts_with(words));
    }
}

#[test]
fn a_sign_in_url_is_not_quoted() {
    let mut rig = Rig::start(Antigravity::default());
    rig.input(Input::Exited { stderr: "Authentication required. Please visit:\n  https://example.invalid/?state=1" });
    assert_eq!(refusal(&rig).code, ErrorCode::AuthRequired);
    assert!(!refusal(&rig).message.contains("https"));
}

#[test]
fn settings_change_by_a_relaunch_and_an_effort_is_warned_of() {
    let (model, reasoning_effort) = (Some("flash".to_owned()), Some("low".to_owned()));
    let configuration = Configuration { model, reasoning_effort, service_tier: None };
    let mut rig = ready();
    let plan = Antigravity::default().read_only_permissions().unwrap();
    let ids =
        [Operation::Configure(configuration.clone()), Operation::SetPermissions(plan)].map(|it| rig.operation(it));
    assert_eq!(rig.outputs, ids.map(|id| Output::Reply(id, Ok(Reply::Relaunch))));

    let mut rig = Rig::start_with(Antigravity::default(), |setup, _| setup.configuration = configuration).unwrap();
    rig.frame(&with(init("c-1"), json!({ "init": { "model": "flash" } })));
    assert_eq!(rig.args[FIXED..], ["--model", "flash"]);
    assert!(matches!(bodies(&rig)[..], [Body::Warning { .. }, Body::SessionInfo { model: Some(_), .. }]));
}

#[test]
fn an_image_becomes_a_file_that_the_prompt_names() {
    let scratch = tempfile::tempdir().unwrap();
    let directory = PrivateDir::open_root(scratch.path()).unwrap();
    let stage = |mime_type: &str, bytes: &[u8]| {
        Antigravity::default().stage_images(Prompt::from("Look").with_image(mime_type, bytes), &directory)
    };
    let staged = stage("image/PNG/../x", b"pixels").unwrap();
    let text = staged.text();
    let path = text.strip_prefix("Look\n[Attached image: ").and_then(|rest| rest.strip_suffix(']')).unwrap();
    assert!(path.starts_with(directory.path().join("attachments").to_str().unwrap()) && path.ends_with(".png"));
    assert_eq!((fs::read(path).unwrap(), staged.images().count()), (b"pixels".into(), 0));
    assert_eq!(stage("image/png", b"pixels").unwrap(), staged);
    assert_eq!(stage("text/plain", b"words").unwrap_err().code, ErrorCode::InvalidInput);
}
