//! Drives the real binary against the mock Cascade. On Windows, the tests' commands need Git's bash.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[path = "../support/mod.rs"]
mod support;

/// Asserts that a text holds each of some others.
macro_rules! holds {
    ($text:expr, $($part:expr),+) => {{
        let text = $text.to_string();
        $(assert!(text.contains($part), "{:?} is not in:\n{text}", $part);)+
    }};
}

macro_rules! lacks {
    ($text:expr, $($part:expr),+) => {{
        let text = $text.to_string();
        $(assert!(!text.contains($part), "{:?} is in:\n{text}", $part);)+
    }};
}

/// Ends a test early where `program` is missing.
macro_rules! needs {
    ($program:expr) => {
        if $crate::system::is_missing($program) {
            return eprintln!("skipped: there is no {}", $program);
        }
    };
}

mod cards;
mod checkpoints;
mod cli;
mod commands;
mod compaction;
mod desktop;
mod editor_buffers;
mod edits;
mod errors;
mod file_formats;
mod files;
mod hooks;
mod instructions;
mod job_input;
mod layers;
mod login_shell;
mod long_work;
mod lost_work;
mod mcp;
mod mcp_features;
mod mcp_sign_in;
mod memories;
mod models;
mod network;
mod other_agents;
mod pdf;
mod permissions;
mod powershell;
mod protocol;
mod repository;
mod sandbox;
mod sandbox_files;
mod sandbox_view;
mod search;
mod second_thoughts;
mod settings_files;
mod setup_limits;
mod sign_in;
mod signed_out;
mod store;
mod subagents;
mod system;
mod turn;
mod web;
mod windows;

use serde_json::{Value, json};
use support::{Reply, Session, World, text_of, wait_for};
use system::{assert_mode, is_running, set_mode, slashed};

type Call = (&'static str, Value);

fn world() -> World {
    World::of(env!("CARGO_BIN_EXE_cascade-acp"))
}

/// A session in an editor that shares its buffers.
fn with_buffers(world: &World) -> Session {
    world.session_with(
        json!({ "fs": { "readTextFile": true, "writeTextFile": true } }),
        json!({}),
    )
}

fn read(path: &str) -> Call {
    ("read", json!({ "path": path }))
}

fn write(path: &str, content: &str) -> Call {
    ("write", json!({ "path": path, "content": content }))
}

fn edit(path: &str, old: &str, new: &str) -> Call {
    (
        "edit",
        json!({ "path": path, "old_string": old, "new_string": new }),
    )
}

fn exec(command: &str) -> Call {
    ("exec", json!({ "command": command }))
}

fn grep(pattern: &str) -> Call {
    ("grep", json!({ "pattern": pattern }))
}

/// One answer that makes all of `calls`.
fn calling<const N: usize>(calls: [Call; N]) -> Reply {
    calls
        .into_iter()
        .fold(Reply::new(), |reply, (name, arguments)| {
            reply.call(name, arguments)
        })
}

/// Handles the agent's messages until a command has written the line in `name`.
fn until_written(world: &World, session: &mut Session, name: &str) {
    session.editor.until(name, |_| {
        std::fs::read_to_string(world.path(name)).is_ok_and(|text| text.ends_with('\n'))
    });
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    }
}
