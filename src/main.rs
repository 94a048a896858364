//! A coding agent that speaks ACP to an editor and uses Cascade for its models. See `docs/architecture.md`.

mod account;
mod acp;
mod agent;
mod cascade;
mod choice;
mod cli;
mod config;
mod connect;
mod disk;
mod hooks;
mod host;
mod instructions;
mod journal;
mod jsonc;
mod mcp;
mod paths;
mod picture;
mod policy;
mod process;
mod project;
mod secrets;
mod session;
mod store;
mod stored_path;
mod text;
mod tools;
mod transcript;
mod workspace;

fn main() -> std::process::ExitCode {
    process::Tree::become_watchdog_if_asked();
    cli::main()
}

/// Property tests try the same cases on every run. `PROPTEST_CASES` asks for more.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
