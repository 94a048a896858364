//! The prompts that `/init` and `/review` stand for.

pub const INIT: &str = "Look through this project, and write an AGENTS.md at its root for coding agents that come after \
    you. If there is one, improve it and keep what is right. Include only what an agent could not quickly find: the \
    commands that build, test (also a single test) and lint, the layout in a few lines, conventions that differ \
    from the usual, and traps. Check each command against the project's own files. Stay under 60 lines.";
pub const REVIEW: &str = "Review the working changes: start with `git status` and `git diff HEAD`, and read new files. \
    If there are none, review the last commit. Read enough of the code around each change to judge it. Report bugs, \
    security faults, broken callers and missing tests, the gravest first, each with path:line and the case in which \
    it goes wrong. Leave out matters of taste, and say so if you find nothing. Change no file.";
