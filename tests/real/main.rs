//! Tests on the real agent CLIs and the scripted model. Run them with `tests/real-agents`.

mod accounts;
mod acpx;
mod conformance;
mod context;
mod continuity;
mod dashboard;
mod doctor;
mod full_disk;
mod launch_cache;
mod people;
mod protocol;
mod safety;
mod scripted_model;
mod sdk;
mod ssh;
mod teams;
mod unattended;
mod web_chat;
mod worktrees;
