//! The real `supermux-keeper` program, with shell scripts as agents.

mod disk;
mod effects;
mod footprint;
mod frozen;
mod output;
mod rig;
mod socket;
mod starting;
mod stopping;
